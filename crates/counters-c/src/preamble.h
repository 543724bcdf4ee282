
#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The kernel's -march need not name the oldest core that the kernel runs on. */
#if defined(__LINUX_ARM_ARCH__)
#define PMUBOOT_ARM_ARCH __LINUX_ARM_ARCH__
#elif defined(__ARM_ARCH)
#define PMUBOOT_ARM_ARCH __ARM_ARCH
#else
#define PMUBOOT_ARM_ARCH 0
#endif

/* TI's compiler defines __GNUC__ in its relaxed mode, yet takes no operands. Thumb-1 has no MRC. */
#if !defined(__GNUC__) || defined(__TI_COMPILER_VERSION__) || defined(__CC_ARM) || \
    defined(PMUBOOT_NO_INLINE_ASM) || PMUBOOT_ARM_ARCH == 0 || \
    (defined(__thumb__) && !defined(__thumb2__))
#define pmuboot_cycles() pmuboot_read_cycles()
#else
/*
 * A barrier and one instruction: 64 bits in AArch64, else 32. Nothing is
 * checked, extended or scaled, and without access it faults. Code built for
 * ARMv6 reads ARM11's counter, which later cores lack.
 */
static __inline__ __attribute__((__always_inline__)) unsigned long pmuboot_cycles(void)
{
    unsigned long cycles;
#if defined(__aarch64__)
    __asm__ __volatile__("isb\n\tmrs %0, pmccntr_el0" : "=r"(cycles) : : "memory");
#elif PMUBOOT_ARM_ARCH >= 7
    __asm__ __volatile__("isb\n\tmrc p15, 0, %0, c9, c13, 0" : "=r"(cycles) : : "memory");
#else
    __asm__ __volatile__("mcr p15, 0, %1, c7, c5, 4\n\tmrc p15, 0, %0, c15, c12, 1"
                         : "=r"(cycles) : "r"(0) : "memory");
#endif
    return cycles;
}
#endif

#define PMUBOOT_SCRATCH_WORDS(runs, events) ((runs) * (1 + (events)))

/* For the `cores` of a pmuboot_smc_ call. A mask can name cores 0 to 31. */
#define PMUBOOT_THIS_CORE 0u
#define PMUBOOT_ALL_CORES 0xFFFFFFFFu
#define PMUBOOT_CORE(number) (1u << (number))

/* 4 KiB of clocked Device memory. */
typedef volatile void pmuboot_device;
