package localnodes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/localnode"
)

const (
	// privilegedOffset is added to a port at which the user may not listen.
	privilegedOffset = 10000
	// portUnavailable is the error of a port in a Service's status.
	portUnavailable = "hangar.dev/PortUnavailable"
)

// A publisher says which addresses on the machine's loopback lead where. It is pure.
type publisher struct {
	clusterID string
	nodes     []netip.Addr
	// lowest is the lowest port at which the user may listen.
	lowest int32
}

func lowestPort() int32 {
	if os.Geteuid() == 0 {
		return 0
	}
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	lowest, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return 1024
	}
	return int32(lowest)
}

func (p publisher) listen(address netip.Addr, port int32) netip.AddrPort {
	if port < p.lowest {
		port += privilegedOffset
	}
	return netip.AddrPortFrom(address, uint16(port))
}

// address is a Service's own, so that any number can have the same port. It lasts as long as the Service's name.
func (p publisher) address(service *corev1.Service) netip.Addr {
	sum := sha256.Sum256([]byte(p.clusterID + "/" + service.Namespace + "/" + service.Name))
	// 127.0.x.x is left to the conventions that use it.
	return netip.AddrFrom4([4]byte{127, 1 + sum[0]%254, sum[1], 1 + sum[2]%254})
}

// servicePorts returns nil for a Service that is not a load balancer of the default class.
func (p publisher) servicePorts(service *corev1.Service) (ports []localnode.Port) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil {
		return nil
	}
	for _, port := range service.Spec.Ports {
		if port.Protocol != corev1.ProtocolTCP || port.NodePort == 0 {
			continue
		}
		published := localnode.Port{Listen: p.listen(p.address(service), port.Port)}
		for _, node := range p.nodes {
			published.To = append(published.To, netip.AddrPortFrom(node, uint16(port.NodePort)))
		}
		ports = append(ports, published)
	}
	return ports
}

// hostPorts are on 127.0.0.1. Pods of several nodes may have the same.
func (p publisher) hostPorts(pods []*corev1.Pod) (ports []localnode.Port) {
	for _, pod := range pods {
		node, _ := netip.ParseAddr(pod.Status.HostIP)
		if !slices.Contains(p.nodes, node) {
			continue
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, port := range container.Ports {
				if port.HostPort == 0 || port.Protocol != corev1.ProtocolTCP {
					continue
				}
				listen := p.listen(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port.HostPort)
				i := slices.IndexFunc(ports, func(have localnode.Port) bool { return have.Listen == listen })
				if i < 0 {
					i, ports = len(ports), append(ports, localnode.Port{Listen: listen})
				}
				ports[i].To = append(ports[i].To, netip.AddrPortFrom(node, uint16(port.HostPort)))
			}
		}
	}
	return ports
}

// ingress is a Service's status. ok is false until the host has tried each of its ports.
func ingress(wanted, served []localnode.Port) (_ []corev1.LoadBalancerIngress, ok bool) {
	// With that mode kube-proxy leaves the address alone, which in a pod is the pod's own.
	status := corev1.LoadBalancerIngress{IP: wanted[0].Listen.Addr().String(), IPMode: new(corev1.LoadBalancerIPModeProxy)}
	for _, want := range wanted {
		i := slices.IndexFunc(served, func(have localnode.Port) bool { return have.Listen == want.Listen })
		if i < 0 {
			return nil, false
		}
		port := corev1.PortStatus{Port: int32(want.Listen.Port()), Protocol: corev1.ProtocolTCP}
		if served[i].Error != "" {
			port.Error = new(portUnavailable)
		}
		status.Ports = append(status.Ports, port)
	}
	return []corev1.LoadBalancerIngress{status}, true
}

func (c *controllers) syncPorts(ctx context.Context) error {
	nodes, err := c.local.AllNodes()
	if err != nil {
		return err
	}
	p := publisher{clusterID: c.local.ID, lowest: lowestPort()}
	for _, node := range nodes {
		if node.Joined && !node.Deleted {
			p.nodes = append(p.nodes, node.Address)
		}
	}
	slices.SortFunc(p.nodes, netip.Addr.Compare)
	// A record that cannot be read is about to be written again.
	served, _ := c.local.Ports().Get(localnode.ServedPorts)

	wanted := p.hostPorts(c.pods.List())
	for _, service := range c.services.List() {
		ports := p.servicePorts(service)
		wanted = append(wanted, ports...)
		if len(ports) > 0 && served != nil {
			err = errors.Join(err, c.reportIngress(ctx, service, ports, *served))
		}
	}
	slices.SortStableFunc(wanted, func(a, b localnode.Port) int { return a.Listen.Compare(b.Listen) })
	return errors.Join(err, c.local.Ports().Put(localnode.WantedPorts, wanted))
}

func (c *controllers) reportIngress(ctx context.Context, service *corev1.Service, wanted, served []localnode.Port) error {
	status, ok := ingress(wanted, served)
	have := service.Status.LoadBalancer.Ingress
	// An address elsewhere is that of a load balancer which the user has installed.
	foreign := slices.ContainsFunc(have, func(i corev1.LoadBalancerIngress) bool { return !strings.HasPrefix(i.IP, "127.") })
	if !ok || foreign || equality.Semantic.DeepEqual(have, status) {
		return nil
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = status
	_, err := c.api.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{FieldManager: fieldManager})
	if err := client.IgnoreNotFound(err); err != nil {
		return fmt.Errorf("the Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return nil
}
