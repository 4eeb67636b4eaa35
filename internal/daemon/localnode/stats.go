//go:build linux

package localnode

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// tasksDir has a directory for each running container.
const tasksDir = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"

// A statsProxy stands between the kubelet and containerd on a node with no cgroups, from which containerd would read
// what containers use. It adds that up from their processes, and passes every other call on.
type statsProxy struct {
	runtime *grpc.ClientConn

	mu  sync.Mutex
	cpu map[string]cpuCounter
}

// A cpuCounter never goes down, although the sum of a container's processes does when one ends.
type cpuCounter struct{ total, lastSum time.Duration }

func (c cpuCounter) advance(sum time.Duration) cpuCounter {
	// metrics-server takes 0 for unknown.
	return cpuCounter{total: max(1, c.total+max(0, sum-c.lastSum)), lastSum: sum}
}

// maxMessage is the kubelet's own limit.
const maxMessage = 16 << 20

func serveStats(ctx context.Context) error {
	runtime, err := dialRuntime("unix://" + runtimeSocket)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(kubeletsSocket), 0o700); err != nil {
		return err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "unix", kubeletsSocket)
	if err != nil {
		return err
	}
	p := &statsProxy{runtime: runtime}
	server := grpc.NewServer(grpc.UnknownServiceHandler(p.serve), grpc.MaxRecvMsgSize(maxMessage))
	context.AfterFunc(ctx, server.Stop)
	go func() { _ = server.Serve(socket) }() // it ends with the node
	return os.Chmod(kubeletsSocket, 0o600)
}

func (p *statsProxy) serve(_ any, call grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(call)
	if method != criv1.RuntimeService_ListContainerStats_FullMethodName {
		return p.passOn(method, call)
	}
	request := &criv1.ListContainerStatsRequest{}
	if err := call.RecvMsg(request); err != nil {
		return err
	}
	stats, err := p.list(call.Context(), request.GetFilter())
	if err != nil {
		return err
	}
	return call.SendMsg(&criv1.ListContainerStatsResponse{Stats: stats})
}

// passOn relays a call with one request, as all of the CRI's have. An empty message keeps the fields that it does not know.
func (p *statsProxy) passOn(method string, call grpc.ServerStream) error {
	message := &emptypb.Empty{}
	if err := call.RecvMsg(message); err != nil {
		return err
	}
	answers, err := p.runtime.NewStream(call.Context(), &grpc.StreamDesc{ServerStreams: true}, method, grpc.MaxCallRecvMsgSize(maxMessage))
	if err != nil {
		return err
	}
	_ = answers.SendMsg(message) // RecvMsg has the cause of a failure
	for {
		message = &emptypb.Empty{}
		if err := answers.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := call.SendMsg(message); err != nil {
			return err
		}
	}
}

func (p *statsProxy) list(ctx context.Context, only *criv1.ContainerStatsFilter) (stats []*criv1.ContainerStats, _ error) {
	running, err := criv1.NewRuntimeServiceClient(p.runtime).ListContainers(ctx, &criv1.ListContainersRequest{
		Filter: &criv1.ContainerFilter{State: &criv1.ContainerStateValue{State: criv1.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	processes, err := byMountNamespace()
	if err != nil {
		return nil, err
	}
	now, counters := time.Now().UnixNano(), map[string]cpuCounter{}
	for _, c := range running.GetContainers() {
		first, _ := os.ReadFile(filepath.Join(tasksDir, c.GetId(), "init.pid")) // one that has just ended uses nothing
		cpu, memory := usage(processes[mountNamespace(string(first))])
		counters[c.GetId()] = p.cpu[c.GetId()].advance(cpu)
		if !strings.HasPrefix(c.GetId(), only.GetId()) || !strings.HasPrefix(c.GetPodSandboxId(), only.GetPodSandboxId()) {
			continue
		}
		bytes := &criv1.UInt64Value{Value: memory}
		stats = append(stats, &criv1.ContainerStats{
			Attributes: &criv1.ContainerAttributes{
				Id:          c.GetId(),
				Metadata:    c.GetMetadata(),
				Labels:      c.GetLabels(),
				Annotations: c.GetAnnotations(),
			},
			Cpu:    &criv1.CpuUsage{Timestamp: now, UsageCoreNanoSeconds: &criv1.UInt64Value{Value: uint64(counters[c.GetId()].total)}},
			Memory: &criv1.MemoryUsage{Timestamp: now, WorkingSetBytes: bytes, UsageBytes: bytes},
		})
	}
	p.cpu = counters
	return stats, nil
}

// mountNamespace tells one container's processes from another's, also where they share a PID namespace.
func mountNamespace(pid string) string {
	namespace, _ := os.Readlink("/proc/" + pid + "/ns/mnt")
	return namespace
}

func byMountNamespace() (map[string][]procfs.Proc, error) {
	all, err := procfs.AllProcs()
	grouped := map[string][]procfs.Proc{}
	for _, process := range all {
		if namespace := mountNamespace(strconv.Itoa(process.PID)); namespace != "" {
			grouped[namespace] = append(grouped[namespace], process)
		}
	}
	return grouped, err
}

// usage counts the children that the processes have waited for, and their share of the memory that they have in common.
func usage(processes []procfs.Proc) (cpu time.Duration, memory uint64) {
	const tick = 10 * time.Millisecond
	for _, process := range processes {
		// These are zero for a process that has ended.
		stat, _ := process.Stat()
		mappings, _ := process.ProcSMapsRollup()
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		memory += mappings.Pss
	}
	return cpu, memory
}
