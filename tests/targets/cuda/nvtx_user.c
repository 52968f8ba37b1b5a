/* Uses every form of NVTX that benchline follows. Needs NVIDIA's headers. */
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message = {.ascii = name}};
}

int main(void)
{
    nvtxRangePushA("plain");
    nvtxRangePushW(L"wid\u00e9\u20ac");
    nvtxRangePop();
    nvtxMarkA("point");
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = named(NULL);
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePop();
    nvtxDomainRangePop(domain);
    nvtxRangeId_t first = nvtxRangeStartA("first");
    event = named("ex");
    nvtxRangeId_t second = nvtxDomainRangeStartEx(domain, &event);
    nvtxRangeEnd(first);
    nvtxDomainRangeEnd(domain, second);
    nvtxRangePushEx(&event);
    nvtxDomainMarkEx(domain, &event);
    nvtxRangePop();
    nvtxRangePop();
    event = named("payload");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePopPayload(domain, NULL, 0);
    return 0;
}
#endif
