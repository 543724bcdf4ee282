/* Bare metal, at whichever level the core starts in, with 1,024 cycles for each instruction. */
#include "guest.h"

#define TURNS_A_LAP (1ul << 21)

#if defined(__arm__) && __ARM_ARCH == 7
/* A 32-bit cycle counter needs a second clock to show that it lapped. */
static uint64_t nanoseconds(void)
{
#if __ARM_ARCH_PROFILE == 'R'
    return *(volatile uint32_t *)0x1000005c * UINT64_C(42); /* versatilepb's 24 MHz counter */
#else
    uint64_t ticks;
    __asm__ volatile("mrrc p15, 1, %Q0, %R0, c14" : "=r"(ticks)); /* CNTVCT, at 62.5 MHz */
    return ticks * 16;
#endif
}
#endif

int main(void)
{
    static const char *const events[] = {"cycles"};
    static pmuboot_pmu pmu;
    static pmuboot_measurement measurement;
    static pmuboot_sample sample;

    REPORT("ready", pmuboot_enable(PMUBOOT_ACCESS_OFF, 1), pmuboot_open_privileged(&pmu),
           pmuboot_select(&pmu, events, 1));
#if defined(__arm__) && __ARM_ARCH == 7
    pmuboot_set_clock(&pmu, nanoseconds);
#endif

    pmuboot_start(&pmu, &measurement);
    for (int i = 0; i < 48; i++) {
        spin(TURNS_A_LAP / 16);
        pmuboot_update(&pmu, &measurement, &sample);
    }
    REPORT("updated", pmuboot_stop(&pmu, &measurement, &sample), sample.cycles, sample.events[0], sample.core);

    pmuboot_start(&pmu, &measurement);
    spin(TURNS_A_LAP + TURNS_A_LAP / 8);
    REPORT("lapped", pmuboot_stop(&pmu, &measurement, &sample), sample.cycles, sample.events[0]);
    return 0;
}
