// Package lab gives tests throw-away machines with real kubelets, on a network that has no route out.
package lab

import (
	"bytes"
	"context"
	_ "embed" // for the script
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

//go:embed worker-lab.sh
var script string

// The addresses of the tests' own side of the network.
const (
	Host  = "10.77.0.1"
	Host6 = "fd77::1"
)

// A Trait sets a machine apart from the usual one.
type Trait string

const (
	// Routed is in a subnet of its own.
	Routed Trait = "routed"
	// Bare has no CNI plugins.
	Bare Trait = "bare"
)

const insideVariable = "HANGAR_TEST_IN_LAB"

func lacking() string {
	if _, err := exec.LookPath("containerd"); err != nil {
		return "containerd, which `make lab` installs,"
	}
	if os.Geteuid() != 0 {
		return "root, which the worker lab needs,"
	}
	return ""
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "bash", append([]string{"-c", script, "worker-lab.sh"}, args...)...)
}

// Main is a TestMain that runs the tests inside the lab, with a suite.
func Main(m *testing.M, suite **Suite) {
	Enter()
	*suite = NewSuite()
	defer (*suite).Close()
	m.Run()
}

// Enter is called first in TestMain. It runs the test program again inside the lab, and exits with it.
func Enter() {
	if Inside() || lacking() != "" {
		return
	}
	cmd := command(context.Background(), append([]string{"net"}, os.Args...)...)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	goruntime.LockOSThread()
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "in the lab:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Inside reports whether this process runs in the lab.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Require skips a test that is not inside the lab.
func Require(t testing.TB) {
	t.Helper()
	if !Inside() {
		Missing(t, lacking())
	}
}

// A Machine has containerd running, and nothing else.
type Machine struct {
	Name, Address, Address6 string
	// Dir holds its etc, lib, log, opt and root.
	Dir string
}

// Add starts the machine workerN, whose plug is pulled when the test ends.
func Add(t testing.TB, suite *Suite, n int, traits ...Trait) *Machine {
	t.Helper()
	Require(t)
	m := &Machine{
		Name:     fmt.Sprint("worker", n),
		Address:  fmt.Sprint("10.77.0.", 10+n),
		Address6: fmt.Sprint("fd77::", 10+n),
		Dir:      Must(os.MkdirTemp(suite.Dir, "machine-"))(t),
	}
	if slices.Contains(traits, Routed) {
		m.Address, m.Address6 = fmt.Sprintf("10.78.%d.2", n), fmt.Sprintf("fd78:%d::2", n)
	}
	Run(t, command(t.Context(), "add", m.Dir, strconv.Itoa(n), fmt.Sprint(traits))).OK(t)
	t.Cleanup(func() {
		if t.Failed() && m.Read("log/join.log") != "" {
			t.Logf("%s: join said:\n%s\nits kubelet said:\n%s",
				m.Name, tail(m.Read("log/join.log")), tail(m.Read("log/hangar-kubelet.log")))
		}
		m.Unplug(t)
	})
	return m
}

// Unplug ends the machine, and frees its address.
func (m *Machine) Unplug(t testing.TB) {
	if m.Read("pid") != "" {
		Run(t, command(context.Background(), "remove", m.Dir))
		Run(t, Command(t, "ip", "link", "delete", m.Name))
	}
}

func tail(text string) string {
	// The kubelet's plain news would drown the rest.
	lines := slices.DeleteFunc(strings.Split(text, "\n"), regexp.MustCompile(`^I\d{4} `).MatchString)
	if i := slices.IndexFunc(lines, regexp.MustCompile(`^panic: `).MatchString); i >= 0 {
		return strings.Join(lines[i:min(i+20, len(lines))], "\n")
	}
	return strings.Join(lines[max(0, len(lines)-8):], "\n")
}

// Read returns a file below Dir, or "".
func (m *Machine) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(m.Dir, name))
	return string(data)
}

// Command prepares a command that runs as the machine's root.
func (m *Machine) Command(stdin string, args ...string) *exec.Cmd {
	cmd := command(context.Background(), append([]string{"on", m.Dir}, args...)...)
	cmd.Dir = "/"
	cmd.Stdin = strings.NewReader(stdin)
	cmd.WaitDelay = time.Second
	return cmd
}

// Run runs a command there to its end.
func (m *Machine) Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	result := Run(t, m.Command(stdin, append([]string{"timeout", "4m"}, args...)...))
	result.Command = m.Name + ": " + strings.Join(args, " ")
	return result
}

// Join starts `hangar join`, which goes on running. The function that it returns waits for it to call the node Ready.
func (m *Machine) Join(t testing.TB, hangar, userData string, flags ...string) (await func()) {
	t.Helper()
	return m.startJoin(t, m.Command(userData, append([]string{hangar, "join", "--ignition=-"}, flags...)...))
}

// CloudInit does with user data what cloud-init would, for the two keys that Hangar writes.
func (m *Machine) CloudInit(t testing.TB, userData []byte) {
	t.Helper()
	var config struct {
		Files []struct {
			Path, Permissions, Encoding string
			Content                     []byte
		} `json:"write_files"`
		Commands [][]string `json:"runcmd"`
	}
	Check(t, yaml.UnmarshalStrict(userData, &config))
	if !bytes.HasPrefix(userData, []byte("#cloud-config\n")) || len(config.Commands) != 1 {
		t.Fatal("the user data is no cloud-config with one command")
	}
	for _, file := range config.Files {
		m.Run(t, string(file.Content), "sh", "-c", `mkdir -p "${0%/*}" && cat >"$0" && chmod "$1" "$0"`, file.Path, file.Permissions).OK(t)
	}
	m.startJoin(t, m.Command("", config.Commands[0]...))
}

func (m *Machine) startJoin(t testing.TB, cmd *exec.Cmd) (await func()) {
	t.Helper()
	log := Must(os.Create(filepath.Join(m.Dir, "log/join.log")))(t)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Check(t, cmd.Start())
	go func() { _ = cmd.Wait() }()
	return func() {
		t.Helper()
		Eventually(t, func() error {
			if said := m.Read("log/join.log"); strings.HasPrefix(said, "error:") || strings.Contains(said, "\nerror:") {
				t.Fatalf("%s: %s", m.Name, said)
			} else if !strings.Contains(said, "✓") {
				return fmt.Errorf("%s: %s", m.Name, said)
			}
			return nil
		})
	}
}
