package bench

import (
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

// BenchmarkReleaseInfo times whole commands on a real release's list, from a registry with TLS and a password.
func BenchmarkReleaseInfo(b *testing.B) {
	h, registry := suite.New(b), StartRegistry(b)
	registry.Push(b, "release:1", ReleaseFromFolder(b, Data(b, "image-references/ocp-4.12")[0]))
	var hangar, oc Timings
	for range 22 {
		hangar.Measure(func() {
			h.OK(b, append([]string{"release", "info", "-o=json", registry.Host + "/release:1"}, registry.Flags()...)...)
		})
		oc.Measure(func() { registry.OC(b, "info", "-o=json", registry.Host+"/release:1").OK(b) })
	}
	Compare(b, "hangar release info -o json", hangar[1:], "oc adm release info -o json", oc[1:], 1)
}
