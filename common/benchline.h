/* benchline.h: name the phases of a program, for C and C++.
 *
 *     benchline_begin("load");
 *     ...
 *     benchline_end();
 *     benchline_mark("checkpoint written");
 *
 * Phases nest, per thread. There is nothing to link. When the program runs without benchline,
 * each call is one test of a null pointer. Statically linked programs leave no marks. */
#ifndef BENCHLINE_H
#define BENCHLINE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Not for direct use. Programs built against this header rely on its name and on the kinds:
 * 0 is a point, 1 a beginning, 2 an end. */
typedef void benchline_emit_fn(int kind, const char *name);
extern benchline_emit_fn benchline_emit_v1 __attribute__((weak, visibility("default")));

static __inline__ void benchline_emit(int kind, const char *name)
{
    benchline_emit_fn *emit;
#if defined(__x86_64__) && !defined(__PIC__)
    /* Position-dependent code would have the linker fix the address at null. */
    __asm__(".weak benchline_emit_v1\n\t"
            "{movq benchline_emit_v1@GOTPCREL(%%rip), %0"
            "|mov %0, QWORD PTR [rip + benchline_emit_v1@GOTPCREL]}"
            : "=r"(emit));
#else
    emit = benchline_emit_v1;
#endif
    if (emit)
        emit(kind, name);
}

/* Records that a moment was reached. */
static __inline__ void benchline_mark(const char *name)
{
    benchline_emit(0, name);
}

/* Starts a phase. */
static __inline__ void benchline_begin(const char *name)
{
    benchline_emit(1, name);
}

/* Ends the phase that this thread started last. */
static __inline__ void benchline_end(void)
{
    benchline_emit(2, "");
}

#ifdef __cplusplus
}
#endif

#endif
