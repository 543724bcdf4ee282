/*
 * Says which of two CRC-32 routines takes fewer cycles, or that it cannot tell.
 *
 *     cc -O2 compare.c $(pkg-config --cflags --libs pmuboot)
 */
#include <inttypes.h>
#include <pmuboot.h>
#include <stdio.h>
#include <stdlib.h>

#define RUNS 200

static uint8_t message[4096];
static uint32_t table[256];

static uint32_t eight_bits(uint32_t crc)
{
    for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    return crc;
}

static void by_bit(void *result)
{
    uint32_t crc = ~0u;
    for (size_t i = 0; i < sizeof message; i++)
        crc = eight_bits(crc ^ message[i]);
    *(uint32_t *)result = ~crc;
}

static void by_table(void *result)
{
    uint32_t crc = ~0u;
    for (size_t i = 0; i < sizeof message; i++)
        crc = crc >> 8 ^ table[(crc ^ message[i]) & 0xff];
    *(uint32_t *)result = ~crc;
}

static void give_up(const char *why)
{
    fprintf(stderr, "compare: %s\n", why);
    exit(1);
}

static pmuboot_statistics measure(const char *name, void (*routine)(void *), uint32_t *result)
{
    static uint64_t scratch[PMUBOOT_SCRATCH_WORDS(RUNS, 0)];
    pmuboot_pmu pmu;
    pmuboot_summary summary;

    int error = pmuboot_open(&pmu);
    if (!error)
        error = pmuboot_repeat(&pmu, routine, result, RUNS, scratch, RUNS, &summary);
    if (error)
        give_up(pmuboot_strerror(error));
    printf("%-8s min %" PRIu64 ", median %" PRIu64 ", p99 %" PRIu64 " cycles, from %zu clean runs\n", name,
           summary.cycles.min, summary.cycles.median, summary.cycles.p99, summary.accepted - summary.disturbed);
    return summary.cycles;
}

int main(void)
{
    uint32_t first, second;
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (uint8_t)(i * i);
    for (uint32_t i = 0; i < 256; i++)
        table[i] = eight_bits(i);

    pmuboot_statistics bit = measure("by_bit", by_bit, &first), byte = measure("by_table", by_table, &second);
    if (first != second)
        give_up("the routines give different results");

    /* A difference counts if nearly every run of one beats the best run of the other. */
    if (byte.p99 < bit.min)
        printf("by_table is %.1f times as fast\n", (double)bit.median / (double)byte.median);
    else if (bit.p99 < byte.min)
        printf("by_bit is %.1f times as fast\n", (double)byte.median / (double)bit.median);
    else
        puts("too close to call");
    return 0;
}
