/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells when perf comes to a core and when it leaves. */
#ifndef PMUBOOT_PERF_H
#define PMUBOOT_PERF_H

#ifdef CONFIG_ARM_PMU
/*
 * `comes` runs before perf changes a core's events, and `leaves` after a change
 * that left none. Both run on that core, with interrupts masked.
 */
void pmuboot_perf_watch(void (*comes)(void), void (*leaves)(void));
void pmuboot_perf_unwatch(void);
#else
static inline void pmuboot_perf_watch(void (*comes)(void), void (*leaves)(void)) {}
static inline void pmuboot_perf_unwatch(void) {}
#endif

#endif
