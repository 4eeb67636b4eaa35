package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// chooseSide picks the management side: the one that the flags name, else the embedded one if this home has ever been
// up, else kubectl's. Whether the embedded one runs never changes the choice.
func (t *target) chooseSide(ctx context.Context) (*rest.Config, error) {
	if t.kubeconfig == "" && t.context == "" {
		if h, err := home.FromEnv(); err == nil && hasBeenUp(h) {
			return runningConfig(ctx, h)
		}
	}
	config, err := kubectlConfig(t.kubeconfig, t.context)
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no management side: Hangar is not up here, and there is no kubeconfig\n" +
			"  run `hangar up`, or give --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("the management side's kubeconfig: %w", err)
	}
	return config, nil
}

// hasBeenUp is also true of a home that cannot be read, or that has lost its settings.
func hasBeenUp(h home.Home) bool {
	for _, path := range []string{h.Settings(), h.Planes()} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return true
		}
	}
	return false
}

func runningConfig(ctx context.Context, h home.Home) (*rest.Config, error) {
	const other = "name another management side with --kubeconfig or --context"
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the embedded management side: %w\n  run `hangar up` as the owner of %s, or %s", err, h, other)
	}
	if err == nil && listens(ctx, config.Host) {
		return config, nil
	}
	if err := statefile.CheckRoom(string(h)); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the embedded management side in %s is down\n  run `hangar up`, or %s", h, other)
}

// describeContext names a management side that was found by kubectl's rules.
func describeContext(kubeconfig, context, server string) string {
	if name := kubectlContext(kubeconfig, context); name != "" {
		return fmt.Sprintf("context %s at %s", name, server)
	}
	return server
}

func kubectlContext(kubeconfig, context string) string {
	raw, _ := kubectlLoader(kubeconfig, "").RawConfig() // it was read before
	return cmp.Or(context, raw.CurrentContext)
}

// announce names the management side that a command is about to change.
func announce(stderr io.Writer, side string) {
	if terminalWidth(stderr) > 0 {
		fmt.Fprint(stderr, "\r\x1b[K") // in place of the line of progress, which draws itself again
	}
	fmt.Fprintln(stderr, "management side:", side)
}

// announcer calls announce before each request that changes something, so that no command can forget to.
type announcer struct {
	next     http.RoundTripper
	announce func()
}

func (a announcer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		a.announce()
	}
	return a.next.RoundTrip(request)
}

// nonEmpty is the value of a flag that picks a target. A variable that is unset must not pick the default, or all.
type nonEmpty string

func (s *nonEmpty) String() string { return string(*s) }
func (s *nonEmpty) Type() string   { return "string" }

func (s *nonEmpty) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty; give a value, or leave the flag out")
	}
	*s = nonEmpty(value)
	return nil
}

// embeddedConfig is nil if this machine's home has never been up.
func embeddedConfig() (*rest.Config, home.Home) {
	h, err := home.FromEnv()
	if err != nil {
		return nil, ""
	}
	config, _ := clientcmd.BuildConfigFromFlags("", h.Kubeconfig())
	return config, h
}

func kubectlConfig(path, context string) (*rest.Config, error) {
	return kubectlLoader(path, context).ClientConfig()
}

func kubectlLoader(path, context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
}

func listens(ctx context.Context, server string) bool {
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", strings.TrimPrefix(server, "https://"))
	return err == nil && conn.Close() == nil
}
