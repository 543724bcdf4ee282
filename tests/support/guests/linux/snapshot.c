/* `snapshot save` prints the header of a hibernation image. `snapshot offer` gives the one on its input
   to the kernel, as a resume does, and prints whether the kernel would take the rest. */
#include <errno.h>
#include <fcntl.h>
#include <linux/suspend_ioctls.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static char page[4096];

static int save(void)
{
    int device = open("/dev/snapshot", O_RDONLY), in_suspend;
    if (ioctl(device, SNAPSHOT_FREEZE) || ioctl(device, SNAPSHOT_CREATE_IMAGE, &in_suspend) ||
        read(device, page, sizeof page) != sizeof page || close(device))
        return perror("save"), 1;
    return fwrite(page, sizeof page, 1, stdout) != 1;
}

static int offer(void)
{
    int device = open("/dev/snapshot", O_WRONLY);
    if (fread(page, sizeof page, 1, stdin) != 1 || write(device, page, sizeof page) != sizeof page)
        return perror("offer"), 1;
    /* The kernel looks at a page when the next one begins. */
    puts(write(device, page, 1) == 1 ? "taken" : errno == EPERM ? "refused" : strerror(errno));
    return 0;
}

int main(int argc, char **argv)
{
    return argc == 2 && !strcmp(argv[1], "save") ? save() : offer();
}
