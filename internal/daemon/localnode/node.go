//go:build linux

package localnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/daemon/nodeagent"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// ContainerdLog is on a node's disk.
const ContainerdLog = "/var/log/containerd.log"

// RunNode is what init and the node agent are on a machine. If it ends, so does the node.
func RunNode(ctx context.Context, log *slog.Logger) error {
	data, err := os.ReadFile(bootFile)
	if err != nil {
		return err
	}
	var b boot
	if err := json.Unmarshal(data, &b); err != nil {
		return err
	}
	if err := b.writeFiles(); err != nil {
		return err
	}
	for _, address := range b.Forwards {
		if err := forward(ctx, address, log); err != nil {
			return err
		}
	}
	go keepContainerd(ctx, log)
	if err := awaitRuntime(ctx, "unix://"+runtimeSocket); err != nil {
		return fmt.Errorf("containerd does not answer (%w); see its log", err)
	}
	if !b.hasCgroup() {
		if err := serveStats(ctx); err != nil {
			return err
		}
	}
	go pullLoadedImages(ctx, log)

	options := nodeagent.Options{
		Choices:  nodeagent.Choices{Name: b.Name, Addresses: []netip.Addr{b.Address}, SSHUser: ignition.SSHUser},
		UserData: b.UserData,
		Timeout:  5 * time.Minute,
		Progress: withoutRepeats(func(text string) { log.Info(text) }),
		Warn:     func(text string) { log.Warn(text) },
		Joined:   func(text string) { log.Info(text) },
		Log:      log,
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := nodeagent.Boot(ctx, options); err != nil {
			log.Error("the node agent has ended", "error", err)
		}
	}, time.Second)
	return nil
}

func withoutRepeats(tell func(string)) func(string) {
	var mu sync.Mutex
	var last string
	return func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if text != last {
			last = text
			tell(text)
		}
	}
}

// forward leads an address on the node's loopback to the same port of the machine's.
func forward(ctx context.Context, address netip.AddrPort, log *slog.Logger) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	go splice.Serve(ctx, socket, log, func(ctx context.Context, _ net.Conn) (net.Conn, error) {
		return splice.Dial(ctx, netip.AddrPortFrom(hostAddress(), address.Port()).String())
	})
	return nil
}

// keepContainerd starts it again whenever it ends. Pods outlast that.
func keepContainerd(ctx context.Context, log *slog.Logger) {
	output := &lumberjack.Logger{Filename: ContainerdLog, MaxSize: 10, MaxBackups: 1}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		cmd := exec.CommandContext(ctx, "containerd", "--config", containerdConfig)
		cmd.Stdout, cmd.Stderr = output, output
		cmd.WaitDelay = time.Second
		log.Error("containerd has ended", "error", cmd.Run())
	}, time.Second)
}

// pullLoadedImages gives a new node, and one that was stopped meanwhile, what `image load` gave the others.
func pullLoadedImages(ctx context.Context, log *slog.Logger) {
	_ = wait.PollUntilContextCancel(ctx, time.Minute, true, func(ctx context.Context) (bool, error) {
		names, err := localregistry.FetchLoaded(ctx, registryURL())
		for _, name := range names {
			err = errors.Join(err, pull(ctx, "unix://"+runtimeSocket, name))
		}
		if err != nil {
			log.Error("cannot pull the loaded images", "error", err)
		}
		return err == nil, nil
	})
}
