package preflight_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation/preflight"
	. "github.com/hangar-project/hangar/test/framework"
)

func check(t *testing.T, text string, offline bool) preflight.Report {
	t.Helper()
	documents, unreadable := userfile.Load([]string{"-"}, strings.NewReader(text))
	Check(t, unreadable.Err())
	return Must(preflight.Check(t.Context(), documents, preflight.Options{
		Resolver: &pin.Resolver{Architecture: "amd64"}, Offline: offline, Namespace: "clusters", Progress: func(string) {},
	}))(t)
}

// findings are a report without its lines, which differ from one form of a file to the next.
func findings(r preflight.Report) (all []string) {
	for _, p := range slices.Concat(r.Problems, r.Ignored, r.Unchecked) {
		all = append(all, p.Field+": "+p.Cause)
	}
	return slices.Sorted(slices.Values(all))
}

func TestUpstreamFilesHoweverTheyAreSaved(t *testing.T) {
	const noImage, tables = "spec.release.image", "kind"
	aws := []string{
		"spec.configuration.proxy.httpProxy", "spec.configuration.proxy.httpsProxy", "spec.infraID", "spec.issuerURL",
		noImage, "spec.secretEncryption.kms.aws.activeKey.arn", "spec.secretEncryption.kms.aws.auth.awsKms", "metadata.name", noImage,
	}
	want := map[string][]string{
		"none-minimal.yaml":       {noImage, noImage},
		"agent-minimal.yaml":      {noImage, noImage},
		"kubevirt-minimal.yaml":   {noImage, noImage},
		"openstack-minimal.yaml":  {noImage, noImage},
		"aws-minimal.yaml":        aws,
		"aws-mtu.yaml":            aws,
		"aws-api-dns-name.yaml":   aws,
		"capabilities.yaml":       {"spec.release"},
		"dual-nodepool.yaml":      nil,
		"ipv4-nodepool.yaml":      nil,
		"nodepool-lifecycle.yaml": {"spec.clusterName", "spec.management", "spec.platform", "spec.release"},
	}
	for _, path := range Data(t, "hostedclusters/*/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, fields := string(Must(os.ReadFile(path))(t)), want[filepath.Base(path)]
			if strings.HasSuffix(path, ".testsuite.yaml") {
				fields = []string{tables} // tables of cases, which are not objects
			}
			clean := check(t, text, true)
			var got []string
			for _, p := range clean.Problems {
				got = append(got, p.Field)
			}
			if diff := cmp.Diff(slices.Sorted(slices.Values(fields)), slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("%s\n%v", diff, clean.Problems)
			}
			for form, saved := range AsPeopleSaveIt(t, text) {
				if diff := cmp.Diff(findings(clean), findings(check(t, saved, true))); diff != "" {
					t.Errorf("%s: %s", form, diff)
				}
			}
		})
	}
}

const cluster = `
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {name: a}
spec:
  release: {image: "builtin:1.34.3"}
`

func TestAnEmptySelectorIsListedAsIgnored(t *testing.T) {
	for agent, want := range map[string]int{"{}": 0, "{agentLabelSelector: {}}": 1, "{agentLabelSelector: {matchLabels: {}}}": 1} {
		report := check(t, `{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {name: a}, spec: {clusterName: a,
  release: {image: "builtin:1.34.3"}, management: {upgradeType: InPlace}, platform: {type: None, agent: `+agent+`}}}`, true)
		if len(report.Problems) > 0 || len(report.Ignored) != want {
			t.Errorf("%s: %q", agent, findings(report))
		}
	}
}

func TestEgressIsCheckedWhereTheAllowanceIsKnown(t *testing.T) {
	documents, _ := userfile.Documents("f", []byte(cluster+"  hangar: {egress: {allowedCIDRs: [10.1.0.0/16]}}"))
	for name, tc := range map[string]struct {
		known               bool
		allowed             []netip.Prefix
		problems, unchecked int
	}{
		"an unknown one leaves it unchecked": {unchecked: 1},
		"an empty one refuses it":            {known: true, problems: 1},
		"a wider one takes it":               {known: true, allowed: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
	} {
		options := preflight.Options{Resolver: &pin.Resolver{AllowedEgress: tc.allowed}, KnowsEgress: tc.known, Offline: true, Namespace: "a"}
		report := Must(preflight.Check(t.Context(), documents, options))(t)
		if len(report.Problems) != tc.problems || len(report.Unchecked) != tc.unchecked {
			t.Errorf("%s: %q", name, findings(report))
		}
	}
}

// Allocations stand in for time: each search through a mapping's keys made some.
func TestManyProblemsTakeLinearWork(t *testing.T) {
	allocations := func(fields int) float64 {
		var text strings.Builder
		text.WriteString(cluster)
		for i := range fields {
			fmt.Fprintf(&text, "  unknown%d: 1\n", i)
		}
		return testing.AllocsPerRun(1, func() {
			problems := check(t, text.String(), true).Problems
			if len(problems) != fields || problems[fields-1].Line != fields+6 {
				t.Errorf("%d fields give %d problems, the last being %v", fields, len(problems), problems[len(problems)-1])
			}
		})
	}
	if few, many := allocations(1000), allocations(4000); many > 4*few {
		t.Errorf("1,000 problems take %.0f allocations, and 4,000 take %.0f", few, many)
	}
}

func TestArchitecturesAndImages(t *testing.T) {
	host := StartQuickRegistry(t)
	both := Push(t, host+"/both:1", Index(t, types.DockerManifestList, Image(t, "amd64"), Image(t, "arm64")))
	components := map[string]string{"hyperkube": both, "agent": Push(t, host+"/agent:1", Image(t, "amd64")), "gone": host + "/gone@sha256:" + strings.Repeat("0", 64)}
	files := Layer{release.ReferencesFile: References("1.0.0", components)}
	Push(t, host+"/release:amd64", Image(t, "amd64", files))
	Push(t, host+"/release:arm64", Image(t, "arm64", files))
	Push(t, host+"/release:multi", Index(t, types.OCIImageIndex, Image(t, "amd64", files), Image(t, "arm64", files)))
	for _, tc := range []struct {
		tag, arch string
		replicas  int
		want      []string
	}{
		{"amd64", "amd64", 0, nil},
		{"multi", "arm64", 0, nil},
		{"amd64", "arm64", 0, []string{"spec.arch: the pool is arm64, its release is for amd64, and the management side is amd64"}},
		{"arm64", "arm64", 0, []string{"the release is for arm64, and the management side is amd64", "the pool is arm64, its release is for arm64, and the management side is amd64"}},
		{"multi", "arm64", 1, []string{"component agent is for amd64, and the pool is arm64", "component gone: " + components["gone"] + ": not found"}},
	} {
		t.Run(fmt.Sprint(tc.tag, " ", tc.arch, " ", tc.replicas), func(t *testing.T) {
			// The release is named on a host that is never asked, and found through a mirror set among the objects.
			report := check(t, fmt.Sprintf(`
{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {name: a}, spec: {release: &r {image: "source.invalid/release:%[1]s"}}}
---
{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {name: a}, spec: {release: {image: "source.invalid/release:%[1]s"},
  clusterName: a, arch: %s, replicas: %d, platform: {type: None}, management: {upgradeType: InPlace}}}
---
{apiVersion: config.openshift.io/v1, kind: ImageTagMirrorSet, spec: {imageTagMirrors: [{source: source.invalid, mirrors: [%q], mirrorSourcePolicy: NeverContactSource}]}}
`, tc.tag, tc.arch, tc.replicas, host), false)
			if Contains(t, report.Problems.Error(), tc.want...); len(report.Problems) != len(tc.want) {
				t.Errorf("got:\n%v", report.Problems)
			}
		})
	}
}
