//go:build linux

package localnode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A router is the first process of the cluster's PID namespace, so nothing of a node outlives it.
type router struct {
	Cluster
	host control
	// cgroup is the parent of the nodes' own, or is empty.
	cgroup  string
	log     *slog.Logger
	running map[string]runningNode
}

type runningNode struct {
	boot boot
	stop func()
}

// RunRouter runs the nodes that are on record, while the control plane is awake and the host runs.
func RunRouter(ctx context.Context, c Cluster, cgroup string, log *slog.Logger) error {
	if err := awaitMapping(); err != nil {
		return err
	}
	host, err := openControl(controlDescriptor)
	if err != nil {
		return err
	}
	settings, err := statefile.Read[Settings](c.SettingsFile())
	if err != nil {
		return err
	}
	if err := makeBridge(ctx, settings.Ranges); err != nil {
		return err
	}
	r := &router{Cluster: c, host: host, cgroup: cgroup, log: log, running: map[string]runningNode{}}
	if err := r.sendSockets(); err != nil {
		return err
	}

	changed := async.NewSignal()
	work, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = host.Close() })
	work.Go(func() error { return r.serveClients(ctx) })
	work.Go(func() error { return c.Nodes().Watch(ctx, func(string) { changed.Notify() }, nil) })
	work.Go(func() error { return gateway.Table(c.Home).Watch(ctx, notifyOf(changed, c.ID), nil) })
	for {
		select {
		case <-ctx.Done():
			return work.Wait()
		case <-changed:
		}
		if err := r.sync(ctx); err != nil {
			log.Error("cannot read the records, and leaves the nodes as they are", "error", err)
		}
	}
}

// sendSockets has the host serve the router's ports.
func (r *router) sendSockets() error {
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(routerAddress(), port) }
	send := func(socket interface {
		syscall.Conn
		io.Closer
	}, err error,
	) error {
		if err != nil {
			return err
		}
		return errors.Join(r.host.send([]byte("serve"), socket), socket.Close())
	}
	for _, port := range []uint16{redirectPort, registryPort, dnsPort} {
		if err := send(net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(at(port)))); err != nil {
			return err
		}
	}
	return send(net.ListenUDP("udp4", net.UDPAddrFromAddrPort(at(dnsPort))))
}

// sync stops each node that would now boot differently, or not at all, and starts those that do not run.
func (r *router) sync(ctx context.Context) error {
	wanted, err := r.wanted()
	if err != nil {
		return err
	}
	for name, node := range r.running {
		if !reflect.DeepEqual(node.boot, wanted[name]) {
			r.log.Info("stopping a node", "node", name)
			node.stop()
			delete(r.running, name)
		}
	}
	for name, b := range wanted {
		if _, runs := r.running[name]; runs {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			wait.UntilWithContext(ctx, func(ctx context.Context) { r.attend(ctx, b) }, time.Second)
		}()
		r.running[name] = runningNode{boot: b, stop: func() {
			cancel()
			<-ended
		}}
	}
	return nil
}

func (r *router) wanted() (map[string]boot, error) {
	plane, planeErr := r.controlPlane()
	nodes, nodesErr := r.AllNodes()
	if err := errors.Join(planeErr, nodesErr); err != nil || plane.asleep {
		return nil, err
	}
	// Where the control plane is published on loopback, so it is in each node.
	forwards := slices.DeleteFunc(plane.addresses, func(a netip.AddrPort) bool { return !a.Addr().IsLoopback() })
	wanted := map[string]boot{}
	for name, node := range nodes {
		if node.Deleted {
			continue
		}
		wanted[name] = boot{
			Name:     name,
			Address:  node.Address,
			UserData: node.UserData,
			Kubelet:  node.Kubelet,
			Forwards: forwards,
			Disk:     r.Disk(name),
			Programs: r.Programs(),
			Volumes:  r.Volumes(),
			Mounts:   node.Spec.Mounts,
			Cgroup:   nodeCgroup(r.cgroup, name),
		}
	}
	return wanted, nil
}

// attend runs a node once, and reports if it fails by itself soon after its start.
func (r *router) attend(ctx context.Context, b boot) {
	const stable = 10 * time.Second
	r.log.Info("starting a node", "node", b.Name)
	recovered := time.AfterFunc(stable, func() { _ = r.Failures().Delete(b.Name) })
	err := r.run(ctx, b)
	early := recovered.Stop()
	if ctx.Err() != nil {
		return
	}
	r.log.Error("a node has ended", "node", b.Name, "error", err)
	if early && !errors.Is(err, errKilled) {
		_ = r.Failures().Put(b.Name, err.Error()) // the log has it too
	}
}

var errKilled = errors.New("it was killed")

func (r *router) run(ctx context.Context, b boot) error {
	unlock, err := r.Running(b.Name).Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// A deletion that took the lock first has removed the disk.
	if _, err := os.Stat(b.Disk); err != nil {
		return err
	}
	defer removeCgroup(b.Cgroup)
	log := &lumberjack.Logger{Filename: r.Log(b.Name), MaxSize: 10, MaxBackups: 1}
	defer log.Close()
	var last lastLine
	cmd := self(ctx, "boot")
	cmd.Stderr = io.MultiWriter(log, &last)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = plugIn(cmd.Process.Pid, b.Address)
	if err == nil {
		err = json.NewEncoder(input).Encode(b)
	}
	_ = input.Close()
	_ = cmd.Wait() // a node never ends well
	switch {
	case err != nil:
		return err
	case cmd.ProcessState.ExitCode() != 1:
		return fmt.Errorf("%w (%s)", errKilled, cmd.ProcessState)
	}
	return errors.New(strings.TrimPrefix(string(last), "error: "))
}

// A lastLine keeps the last line that was written to it.
type lastLine []byte

func (l *lastLine) Write(p []byte) (int, error) {
	if text := bytes.TrimSpace(p); len(text) > 0 {
		*l = slices.Clone(text[bytes.LastIndexByte(text, '\n')+1:])
	}
	return len(p), nil
}
