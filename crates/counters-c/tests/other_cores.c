/* Bare metal, started by the monitor on one core of two. */
#include "guest.h"

static void raw_read(void)
{
    pmuboot_cycles();
}

/* QEMU has no memory-mapped PMU, so RAM plays one: enough to check the C interface and its layout. */
static void read_blocks_in_ram(void)
{
    static volatile uint32_t blocks[2][1024] __attribute__((aligned(4096)));
    static pmuboot_snapshot s;
    volatile uint32_t *debug = blocks[0], *pmu = blocks[1];

    int blank = pmuboot_mmio_read(debug, pmu, &s);
    for (unsigned i = 0; i < 2; i++) {
        for (unsigned byte = 0; byte < 4; byte++)
            blocks[i][0xFF0 / 4 + byte] = 0xB105900D >> 8 * byte & 0xFF;
        blocks[i][0xFCC / 4] = 0x15 + i;
        blocks[i][0xFBC / 4] = i ? 0x47702A16 : 0x47706A15;
        blocks[i][0xFA8 / 4] = 0x80000003;
    }
    int off = pmuboot_mmio_read(debug, pmu, &s);
    debug[0x314 / 4] = 1;
    pmu[0xE00 / 4] = 6;
    pmu[0x0F8 / 4] = 0x22;
    pmu[0x0FC / 4] = 0x11;
    pmu[0x400 / 4 + 5] = 0x08;
    pmu[2 * 5] = 77;
    int on = pmuboot_mmio_read(debug, pmu, &s);
    REPORT("mmio", blank, off, on, s.affinity, s.cycles, s.counters, s.event_numbers[5], s.counts[5]);
}

int main(void)
{
    static pmuboot_pmu pmu;
    static pmuboot_info info;
    static pmuboot_state state;
    static pmuboot_status status;
    uint64_t first = 0, second = 0, events = 0;
    uint32_t entries;

    /* First of all, while the latch still drops writes. */
    REPORT("enable", pmuboot_enable(PMUBOOT_ACCESS_FULL, 64), pmuboot_open_privileged(&pmu),
           pmuboot_get_status(&pmu, &status), status.divider);

    REPORT("info", pmuboot_smc_info(&info), info.cores, info.counters);
    REPORT("off", pmuboot_smc_set_access(PMUBOOT_ACCESS_OFF, PMUBOOT_ALL_CORES),
           pmuboot_smc_get_state(0, &state), state.access, faults_in_user_mode(raw_read));
    REPORT("full", pmuboot_smc_set_access(PMUBOOT_ACCESS_FULL, PMUBOOT_CORE(0)),
           pmuboot_smc_get_state(0, &state), state.access, faults_in_user_mode(raw_read));
    REPORT("event", pmuboot_smc_set_event(3, 0x11, PMUBOOT_THIS_CORE), pmuboot_smc_cycles(0, &first));
    spin(10000);
    REPORT("counts", pmuboot_smc_cycles(0, &second), pmuboot_smc_count(0, 3, &events), second - first, events);
    REPORT("refused", pmuboot_smc_cycles(1, &first), pmuboot_smc_cycles(9, &first), pmuboot_smc_count(0, 31, &first));
    REPORT("lock", pmuboot_smc_get_entries(0, &entries), pmuboot_smc_lock(),
           pmuboot_smc_set_access(PMUBOOT_ACCESS_OFF, PMUBOOT_THIS_CORE));
    read_blocks_in_ram();
    return 0;
}
