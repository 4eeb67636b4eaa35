package system

import (
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

// FullPayloadKubernetes is the upstream version that has the Kubernetes minor of a version of OpenShift.
func FullPayloadKubernetes(minor string) string {
	return map[string]string{"4.19": OldestKubernetes, "4.20": OlderKubernetes, "4.21": Kubernetes}[minor]
}

// FullPayloadRelease builds the release MINOR.0 from all of OpenShift's manifests of 4.19, 4.20 or 4.21 and upstream's
// programs, and returns its image. The flags are further ones of `release build`, and have to include --to.
func FullPayloadRelease(t testing.TB, h *Hangar, minor string, flags ...string) string {
	t.Helper()
	args := []string{"release", "build", "--name", minor + ".0"}
	for _, dir := range Data(t, "full-payload/"+minor+"/*") {
		args = append(args, "--manifests", dir)
	}
	args = append(args, ProgramFlags(t, FullPayloadKubernetes(minor))...)
	return strings.TrimSpace(h.OK(t, append(args, flags...)...))
}
