/* work ACTION NUMBER: commands and neighbours whose cost is known. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Two instructions a turn. */
static void *spin(void *turns)
{
    asm volatile("1: subs %0, %0, #1\nbne 1b" : "+r"(turns) : : "cc");
    return turns;
}

/* Spins in each of two threads of each of two processes. */
static int family(unsigned long turns)
{
    pthread_t thread;
    pid_t child = fork();
    if (child < 0 || pthread_create(&thread, NULL, spin, (void *)turns))
        return 1;
    spin((void *)turns);
    return pthread_join(thread, NULL) || (child && wait(NULL) != child);
}

/* Wakes for ever, and does little each time. */
static int light(unsigned long microseconds)
{
    while (!usleep(microseconds))
        spin((void *)20000);
    return 1;
}

static int real_time(unsigned long seconds)
{
    struct timespec start, now;
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 50}))
        return 1;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((unsigned long)(now.tv_sec - start.tv_sec) <= seconds);
    return 0;
}

/* Writes single bytes, unless it sees that they are thrown away, as GNU grep does. */
static int print(unsigned long bytes)
{
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) || output.st_rdev == makedev(1, 3))
        return 1;
    while (bytes--)
        if (write(STDOUT_FILENO, "x", 1) != 1)
            return 1;
    return 0;
}

static int once(unsigned long turns)
{
    return spin((void *)turns) != NULL;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(unsigned long);
    } ACTIONS[] = {{"spin", once}, {"family", family}, {"light", light}, {"real-time", real_time}, {"print", print}};
    for (size_t i = 0; argc == 3 && i < sizeof ACTIONS / sizeof *ACTIONS; i++)
        if (!strcmp(argv[1], ACTIONS[i].name))
            return ACTIONS[i].run(strtoul(argv[2], NULL, 0));
    fputs("usage: work ACTION NUMBER\n", stderr);
    return 2;
}
