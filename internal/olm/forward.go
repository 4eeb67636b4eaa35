package olm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// forward connects to a Service or a pod of the cluster, as kubectl port-forward does.
func (r *relay) forward(ctx context.Context, host string, port int32) (net.Conn, error) {
	pod, port, err := r.locate(ctx, host, port)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(r.config)
	if err != nil {
		return nil, err
	}
	dialing, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(dialing, http.MethodPost,
		r.config.Host+path.Join("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward"), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.Negotiate(upgrader, &http.Client{Transport: transport}, request,
		portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, fmt.Errorf("pod %s: %w", pod, err)
	}
	context.AfterFunc(ctx, func() { _ = tunnel.Close() })
	open := func(kind string) (io.ReadWriteCloser, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, fmt.Sprint(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(data, far) }()
	go func() {
		_, _ = io.Copy(far, data)
		_ = far.Close()
	}()
	go func() {
		if said, _ := io.ReadAll(io.LimitReader(failures, 4096)); len(said) > 0 {
			r.log.Error("lost a catalog", "pod", pod, "error", string(said))
			_ = far.Close()
		}
	}()
	return near, nil
}

// locate finds a pod for SERVICE.NAMESPACE[.svc...], or for the address of a Service or a pod.
func (r *relay) locate(ctx context.Context, host string, port int32) (client.ObjectKey, int32, error) {
	var services corev1.ServiceList
	var pods corev1.PodList
	var err error
	if labels := strings.Split(host, "."); net.ParseIP(host) != nil {
		err = errors.Join(r.client.List(ctx, &pods,
			client.MatchingFields{"status.podIP": host, "status.phase": string(corev1.PodRunning)}),
			r.client.List(ctx, &services, client.MatchingFields{"spec.clusterIP": host}))
	} else if len(labels) == 2 || len(labels) > 2 && labels[2] == "svc" {
		err = r.client.List(ctx, &services, client.InNamespace(labels[1]), client.MatchingFields{"metadata.name": labels[0]})
	}
	if err != nil {
		return client.ObjectKey{}, 0, err
	}
	if len(pods.Items) > 0 {
		return client.ObjectKeyFromObject(&pods.Items[0]), port, nil
	}
	if len(services.Items) == 0 {
		return client.ObjectKey{}, 0, errors.New("it is no Service and no pod of the cluster")
	}
	return r.behind(ctx, &services.Items[0], port)
}

func (r *relay) behind(ctx context.Context, service *corev1.Service, port int32) (client.ObjectKey, int32, error) {
	var all discoveryv1.EndpointSliceList
	if err := r.client.List(ctx, &all, client.InNamespace(service.Namespace), client.MatchingLabels{
		discoveryv1.LabelServiceName: service.Name,
	}); err != nil {
		return client.ObjectKey{}, 0, err
	}
	named := find(service.Spec.Ports, func(p *corev1.ServicePort) bool { return p.Port == port })
	for _, slice := range all.Items {
		target := find(slice.Ports, func(p *discoveryv1.EndpointPort) bool {
			return named != nil && p.Port != nil && ptr.Deref(p.Name, "") == named.Name
		})
		ready := find(slice.Endpoints, func(e *discoveryv1.Endpoint) bool {
			return ptr.Deref(e.Conditions.Ready, true) && e.TargetRef != nil &&
				validation.IsDNS1123Subdomain(e.TargetRef.Name) == nil
		})
		if target != nil && ready != nil {
			return client.ObjectKey{Namespace: service.Namespace, Name: ready.TargetRef.Name}, *target.Port, nil
		}
	}
	return client.ObjectKey{}, 0, fmt.Errorf("the Service %s has no ready pod behind port %d", service.Name, port)
}
