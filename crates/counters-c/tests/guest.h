/* What the C programs of tests/test_library*.py share. Each prints lines of "NAME: NUMBER...". */
#include <pmuboot.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Registers that the programs use behind the library's back, as other code would. */
#ifdef __aarch64__
#define SET(name, cp15, value) __asm__ volatile("msr " name ", %0; isb" : : "r"((unsigned long)(value)))
#define GET(name, cp15) ({ unsigned long v; __asm__ volatile("mrs %0, " name : "=r"(v)); v; })
#else
#define SET(name, cp15, value) \
    __asm__ volatile("mcr p15, 0, %0, " cp15 "; mcr p15, 0, %1, c7, c5, 4" : : "r"(value), "r"(0))
#define GET(name, cp15) ({ unsigned long v; __asm__ volatile("mrc p15, 0, %0, " cp15 : "=r"(v)); v; })
#endif
#define set_pmcr(value) SET("pmcr_el0", "c9, c12, 0", value)
#define get_pmcr() GET("pmcr_el0", "c9, c12, 0")
#define set_pmselr(value) SET("pmselr_el0", "c9, c12, 5", value)
#define set_pmccntr(value) SET("pmccntr_el0", "c9, c13, 0", value)
#define set_pmxevcntr(value) SET("pmxevcntr_el0", "c9, c13, 2", value)
#define get_pmxevcntr() GET("pmxevcntr_el0", "c9, c13, 2")
#define PMCR_E 1u
#define PMCR_C 4u

/* Two instructions a turn. */
static inline void spin(unsigned long turns)
{
    __asm__ volatile("1: subs %0, %0, #1; bne 1b" : "+r"(turns) : : "cc");
}

void print(const char *text);

static inline void print_numbers(const char *name, const int64_t *numbers, size_t count)
{
    print(name);
    print(":");
    for (size_t i = 0; i < count; i++) {
        /* In hexadecimal, since bare metal has no 64-bit division. */
        uint64_t rest = numbers[i] < 0 ? -numbers[i] : numbers[i];
        char text[20], *at = text + sizeof text;
        *--at = 0;
        do
            *--at = "0123456789abcdef"[rest & 15];
        while (rest >>= 4);
        print(numbers[i] < 0 ? " -" : " ");
        print(at);
    }
    print("\n");
}

#define REPORT(name, ...) ({ int64_t all[] = {__VA_ARGS__}; print_numbers(name, all, COUNT(all)); })

/* Bare metal: runs `body` in user mode, and returns whether it met an undefined instruction. */
int faults_in_user_mode(void (*body)(void));
