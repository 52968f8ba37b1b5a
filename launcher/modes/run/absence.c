/* A process is not told when it is stopped, so a stop is a gap in time that ends with SIGCONT. */
#include "modes/run/absence.h"

#include "base/units.h"

#define LONG_GAP (250 * MILLISECOND) /* the loop turns at least every 100 ms */

void absence_look(struct absence *absence, int64_t now)
{
    if (absence->seen_at && now - absence->seen_at >= LONG_GAP) {
        absence->gap_from = absence->seen_at;
        absence->gap_to = now;
    }
    absence->seen_at = now;
}

void absence_continued(struct absence *absence, int64_t now)
{
    absence_look(absence, now);
    if (!absence->gap_to || now - absence->gap_to >= LONG_GAP)
        return;
    absence->total_ns += absence->gap_to - absence->gap_from;
    absence->last_from = absence->gap_from;
    absence->last_to = absence->gap_to;
    absence->gap_to = 0;
}

void absence_excuse(struct absence *absence, int64_t now)
{
    absence->seen_at = now;
    absence->gap_to = 0;
}

void absence_note(const struct absence *absence, struct emitter *emitter)
{
    if (!absence->total_ns)
        return;
    bool ended_within = emitter->end_t_ns < absence->last_to - emitter->origin_ns;
    emit_note(emitter, NOTE_LAUNCHER_STOPPED,
              "benchline was stopped for %s in all, last from %s on, and took no samples then. %s.",
              label_duration(absence->total_ns).s,
              label_duration(emitter_time(emitter, absence->last_from)).s,
              ended_within ? "The command ended meanwhile, and wall time ends there"
                           : "Wall time includes that, and the job may have been stopped, held up "
                             "or over");
}
