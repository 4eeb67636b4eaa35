package cli

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// bypassProxyIfLocal has a server on this machine reached directly, whatever HTTPS_PROXY says: Go spares only
// loopback. A kubeconfig's own proxy-url still counts.
func bypassProxyIfLocal(config *rest.Config) {
	server, err := url.Parse(config.Host)
	if err == nil && config.Proxy == nil && isThisMachine(server.Hostname()) {
		config.Proxy = http.ProxyURL(nil)
	}
}

func isThisMachine(host string) bool {
	if name, err := os.Hostname(); err == nil && strings.EqualFold(host, name) {
		return true
	}
	addresses, _ := net.InterfaceAddrs() // with none, the environment decides
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(net.ParseIP(host))
	})
}
