/* Tells a heavy flow from a light one. */
#include "modes/run/pacing.h"

#define PAUSE_NS MILLISECOND

/* Lines or records within one pause's length that make a flow heavy. The reader of a pipe may be
 * answering each line, and a pause would then cost a millisecond a line. Such a dialogue is far
 * slower than HEAVY_FLOW_TO_READER, so it is never paused. */
#define HEAVY_FLOW 8
#define HEAVY_FLOW_TO_READER 128

/* Returns whether a pause has begun. */
static bool consider_pause(struct pause *pause, int64_t now, int64_t count, int64_t heavy)
{
    int64_t elapsed = now - pause->window_start;
    bool pausing = count - pause->count_at_start >= heavy * max64(elapsed / PAUSE_NS, 1);
    if (pausing)
        pause->until = now + PAUSE_NS;
    if (pausing || elapsed >= PAUSE_NS) {
        pause->window_start = now;
        pause->count_at_start = count;
    }
    return pausing;
}

void pacing_pump(struct pacing *pacing, struct sources *sources)
{
    struct relay_stream *streams = sources->order.relay->streams;
    int64_t began = clock_now();
    int64_t read_before[] = {streams[0].read, streams[1].read};
    pacing->output.until = pacing->events.until = 0;
    sources_pump(sources, ORDER_READY);
    bool on_pty = relay_uses_pty(sources->order.relay);
    if (on_pty && streams[0].shared->channel != CHANNEL_PIPE)
        return; /* a pty holds too little */

    bool has_reader =
        streams[0].writer.kind != WRITER_FILE || streams[1].writer.kind == WRITER_PIPE;
    /* A full read shows that more is waiting, and a pause would only fill the pipe. */
    bool drained = max64(streams[0].read - read_before[0], streams[1].read - read_before[1]) <
                   (int64_t)RELAY_READ_MAX;
    if (drained && consider_pause(&pacing->output, began, sources->lines.count,
                                  has_reader ? HEAVY_FLOW_TO_READER : HEAVY_FLOW))
        for (int i = 0; i < WIRE_STREAMS; i++)
            if (streams[i].read > read_before[i] && !relay_grow(&streams[i]))
                pacing->output.until = 0;
    /* On a pty each sender waits for its record to be read. */
    if (!on_pty && consider_pause(&pacing->events, began, sources->order.records, HEAVY_FLOW))
        inbox_grow(&sources->order.inbox, sources->workspace->pipe_fd);
}
