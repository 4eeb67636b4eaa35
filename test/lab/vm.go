package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
)

// VMFiles is where a VM has the files that it was given.
const VMFiles = "/opt/files"

// A VM is Debian under QEMU, with systemd and cgroups of version 2. Through QEMU it reaches the lab's network.
type VM struct {
	dir     string
	sshPort int
	qemu    *exec.Cmd
}

// The disks that vm-lab.sh makes.
const (
	DebianDisk   = "debian.raw"
	IgnitionDisk = "ignition.raw"
)

// NewVM makes one from a copy of a disk. It is switched off when the test ends.
func NewVM(t testing.TB, disk string, files ...string) *VM {
	t.Helper()
	Require(t)
	if _, err := os.Stat(vmImage(disk)); err != nil {
		Missing(t, "the image that `make vm-lab` builds")
	}
	vm := &VM{dir: t.TempDir(), sshPort: FreePort(t)}
	run := func(name string, args ...string) { Run(t, Command(t, name, args...)).OK(t) }
	run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", vm.path("key"))
	run("install", append([]string{"-D", "--target-directory", vm.path("files"), vm.path("key.pub")}, files...)...)
	Check(t, os.Rename(vm.path("files/key.pub"), vm.path("files/authorized_keys")))
	run("mke2fs", "-q", "-t", "ext4", "-L", "files", "-d", vm.path("files"), vm.path("files.raw"), "2G")
	run("cp", "--sparse=always", vmImage(disk), vm.path("disk.raw"))
	t.Cleanup(func() {
		vm.CutPower()
		if t.Failed() {
			console, _ := os.ReadFile(vm.path("console"))
			t.Log("the console:\n", tail(string(console)))
		}
	})
	return vm
}

func vmImage(name string) string { return filepath.Join(os.Getenv("HANGAR_TEST_PROGRAMS"), "vm", name) }

func (vm *VM) path(name string) string { return filepath.Join(vm.dir, name) }

// Start switches it on, and returns once it takes logins. The kernel has the driver for NVMe built in, and so needs no initrd.
func (vm *VM) Start(t testing.TB) {
	t.Helper()
	vm.start(t, "")
	vm.Await(t, "root", "true", "")
}

// Ignite is its first boot, with some user data. If it reboots, it stays off.
func (vm *VM) Ignite(t testing.TB, userData string) {
	t.Helper()
	vm.start(t, "ignition.firstboot ignition.platform.id=qemu rd.neednet=1 net.ifnames=0 ip=10.0.2.15::10.0.2.2:255.255.255.0::eth0:none",
		"-no-reboot", "-initrd", vmImage("initrd"), "-fw_cfg", "name=opt/com.coreos/config,file="+WriteFile(t, "config.ign", userData))
	vm.Await(t, "root", "true", "")
}

// AwaitOff returns once it has switched itself off.
func (vm *VM) AwaitOff(t testing.TB) {
	t.Helper()
	process := vm.qemu.Process
	defer time.AfterFunc(slowLimit, func() { _ = process.Kill() }).Stop()
	Check(t, vm.qemu.Wait())
	vm.qemu = nil
}

func (vm *VM) start(t testing.TB, kernelArgs string, flags ...string) {
	t.Helper()
	vm.qemu = exec.CommandContext(context.Background(), "qemu-system-x86_64",
		"-accel", cmp.Or(os.Getenv("HANGAR_TEST_ACCEL"), "tcg"), "-cpu", "Westmere", "-smp", "2", "-m", "3G", "-nodefaults", "-display", "none",
		"-serial", "file:"+vm.path("console"), "-device", "virtio-rng-pci", "-kernel", vmImage("vmlinuz"),
		"-append", "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet mitigations=off systemd.default_timeout_start_sec=900 "+
			"systemd.default_device_timeout_sec=900 "+kernelArgs,
		"-drive", "if=none,id=root,format=raw,file="+vm.path("disk.raw"), "-device", "nvme,drive=root,serial=root",
		"-drive", "if=virtio,format=raw,readonly=on,file="+vm.path("files.raw"),
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,hostfwd=tcp:127.0.0.1:%d-:22", vm.sshPort))
	vm.qemu.Args = append(vm.qemu.Args, flags...)
	vm.qemu.Stderr = os.Stderr
	Check(t, vm.qemu.Start())
}

// CutPower ends it with no warning.
func (vm *VM) CutPower() {
	if vm.qemu != nil {
		_ = vm.qemu.Process.Kill()
		_ = vm.qemu.Wait()
		vm.qemu = nil
	}
}

func (vm *VM) ssh(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "ssh", append([]string{
		"-F", "none", "-i", vm.path("key"), "-p", strconv.Itoa(vm.sshPort), "-o", "StrictHostKeyChecking=no",
		"-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
	}, args...)...)
}

// Run runs a script as root or dev, with VMFiles on its PATH.
func (vm *VM) Run(t testing.TB, user, script, stdin string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	cmd := vm.ssh(ctx, "-o", "ServerAliveInterval=30", user+"@127.0.0.1", "set -e; PATH="+VMFiles+":$PATH; "+script)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(t, cmd)
}

// Forward leads an address on its loopback to the same one of the lab's, until the test ends.
func (vm *VM) Forward(t testing.TB, addresses ...netip.AddrPort) {
	var args []string
	for _, address := range addresses {
		args = append(args, "-R", address.String()+":"+address.String())
	}
	cmd := vm.ssh(t.Context(), append(args, "-N", "root@127.0.0.1")...)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

// Await runs a script until it succeeds with some words in its output.
func (vm *VM) Await(t testing.TB, user, script, words string) {
	t.Helper()
	Slowly(t, func() error {
		if r := vm.Run(t, user, script, ""); r.Code != 0 || !strings.Contains(r.Stdout, words) {
			return fmt.Errorf("want %q of %s: %s%s", words, script, r.Stdout, r.Stderr)
		}
		return nil
	})
}

const slowLimit = 15 * time.Minute

// Slowly is Eventually for an emulated machine, which is some twenty times slower than a real one.
func Slowly(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(slowLimit)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
	}
}
