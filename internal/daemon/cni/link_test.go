//go:build linux

package cni

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestEachAddressIsGivenOnceAndComesBack(t *testing.T) {
	if !InOwnNetwork(t) {
		return
	}
	config := Config{Ranges: []netip.Prefix{netip.MustParsePrefix("10.1.2.8/29"), netip.MustParsePrefix("fd01:0:0:1::/64")}}
	connect := func(id string) ([]netip.Addr, error) {
		_, thread := NewNetwork(t)
		pod := Must(openSandbox(fmt.Sprintf("/proc/self/task/%d/ns/net", thread)))(t)
		defer pod.close()
		return pod.connect(id, "eth0", config)
	}
	var given []netip.Addr
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		addresses := Must(connect(id))(t)
		if given = append(given, addresses[0]); !config.Ranges[1].Contains(addresses[1]) {
			t.Errorf("%s is outside %s", addresses[1], config.Ranges[1])
		}
	}
	if got := fmt.Sprint(slices.SortedFunc(slices.Values(given), netip.Addr.Compare)); got != "[10.1.2.10 10.1.2.11 10.1.2.12 10.1.2.13 10.1.2.14]" {
		t.Errorf("the pods got %s", got)
	}
	_, err := connect("f")
	ErrorContains(t, err, "10.1.2.8/29 has no free address")
	for range 2 {
		Check(t, disconnect("c"))
	}
	if got := Must(connect("g"))(t)[0]; got != given[2] {
		t.Errorf("the free address is %s, and the pod got %s", given[2], got)
	}
}
