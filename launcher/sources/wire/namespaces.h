/* The launcher's pids for senders in other pid namespaces. They wait meanwhile, so /proc has them.
 * preload/core/identity.c is the other side. */
#ifndef SOURCES_WIRE_NAMESPACES_H
#define SOURCES_WIRE_NAMESPACES_H

#include "inspect/job/tree.h"
#include "process/workspace.h"

/* For a WIRE_WHO. */
void namespaces_answer(const struct workspace *workspace, const struct wire_record *record);

/* For a spawn with WIRE_INNER_CHILD: gives it the child's outer pid. False if there is no need to,
 * as the child has said hello, or if it has gone. */
bool namespaces_find_child(struct tree *tree, struct wire_record *record);

#endif
