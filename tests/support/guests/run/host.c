/* The least that boots Linux under KVM: one core with a PMU, a GICv2, and a console that only writes.
 * guest.dts describes it. */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RAM = 0x40000000, RAM_BYTES = 192 << 20, TREE = 0, KERNEL = 2 << 20, INITRD = 64 << 20, UART = 0x9000000 };

#define MUST(call) ({ long result = (call); if (result < 0) err(1, #call); result; })

static void load(const char *path, char *to)
{
    int file = MUST(open(path, O_RDONLY));
    for (long length; (length = MUST(read(file, to, 1 << 20)));)
        to += length;
}

static void set(int device, uint32_t group, uint64_t name, const void *value)
{
    MUST(ioctl(device, KVM_SET_DEVICE_ATTR, &(struct kvm_device_attr){0, group, name, (uintptr_t)value}));
}

static void set_register(int core, uint64_t index, uint64_t value)
{
    uint64_t id = KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | index;
    MUST(ioctl(core, KVM_SET_ONE_REG, &(struct kvm_one_reg){id, (uintptr_t)&value}));
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: host KERNEL TREE INITRD");
    char *ram = (char *)MUST((long)mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    load(argv[1], ram + KERNEL);
    load(argv[2], ram + TREE);
    load(argv[3], ram + INITRD);

    int machine = MUST(ioctl(MUST(open("/dev/kvm", O_RDWR)), KVM_CREATE_VM, 0));
    struct kvm_userspace_memory_region memory = {0, 0, RAM, RAM_BYTES, (uintptr_t)ram};
    MUST(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &memory));
    int core = MUST(ioctl(machine, KVM_CREATE_VCPU, 0));
    struct kvm_vcpu_init features;
    MUST(ioctl(machine, KVM_ARM_PREFERRED_TARGET, &features));
    features.features[0] = 1 << KVM_ARM_VCPU_PSCI_0_2 | 1 << KVM_ARM_VCPU_PMU_V3;
    MUST(ioctl(core, KVM_ARM_VCPU_INIT, &features));

    struct kvm_create_device gic = {.type = KVM_DEV_TYPE_ARM_VGIC_V2};
    MUST(ioctl(machine, KVM_CREATE_DEVICE, &gic));
    set(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V2_ADDR_TYPE_DIST, &(uint64_t){0x8000000});
    set(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V2_ADDR_TYPE_CPU, &(uint64_t){0x8010000});
    set(gic.fd, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, NULL);
    set(core, KVM_ARM_VCPU_PMU_V3_CTRL, KVM_ARM_VCPU_PMU_V3_IRQ, &(int){23});
    set(core, KVM_ARM_VCPU_PMU_V3_CTRL, KVM_ARM_VCPU_PMU_V3_INIT, NULL);
    set_register(core, KVM_REG_ARM_CORE_REG(regs.pc), RAM + KERNEL);
    set_register(core, KVM_REG_ARM_CORE_REG(regs.regs[0]), RAM + TREE);

    struct kvm_run *run = (void *)MUST((long)mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED, core, 0));
    while (MUST(ioctl(core, KVM_RUN, 0)), run->exit_reason == KVM_EXIT_MMIO)
        if (!run->mmio.is_write)
            memset(run->mmio.data, 0, sizeof run->mmio.data);
        else if (run->mmio.phys_addr == UART)
            MUST(write(STDOUT_FILENO, run->mmio.data, 1));
    return run->exit_reason != KVM_EXIT_SYSTEM_EVENT;
}
