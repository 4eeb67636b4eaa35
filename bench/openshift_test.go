package bench

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// BenchmarkOpenShift times a new OpenShift cluster, with its programs in the store, and then a wake.
func BenchmarkOpenShift(b *testing.B) {
	h := suite.New(b)
	release := strings.TrimSpace(h.OK(b, append([]string{"release", "build", "--to=oci:" + b.TempDir()}, OpenShiftFlags(b)...)...))
	h.OK(b, "up")
	var login, available, wake Timings
	for round := range 6 {
		name, began := fmt.Sprint("round-", round), time.Now()
		h.OK(b, "create", "cluster", name, "--release-image", release)
		h.Management().OK(b, "wait", "-n=clusters", "--for=create", "secret/"+name+"-kubeadmin-password", "--timeout=3m")
		password := h.Management().OK(b, "get", "-n=clusters", "secret/"+name+"-kubeadmin-password", "-o=go-template={{.data.password | base64decode}}")
		oc := NewOC(b, h.Guest(b, name))
		// Each try costs a tenth of a second of CPU, so there is none before the OAuth server serves.
		h.Management().OK(b, "wait", "-n=clusters", "hc/"+name, `--for=jsonpath={.status.hangar.components[?(@.name=="oauth-server")].state}=Ready`, "--timeout=3m")
		for oc.Login(b, "kubeadmin", password).Code != 0 && time.Since(began) < 3*time.Minute {
			time.Sleep(250 * time.Millisecond)
		}
		login = append(login, time.Since(began))
		h.Management().OK(b, "wait", "-n=clusters", "hc/"+name, "--for=condition=Available", "--timeout=3m")
		available = append(available, time.Since(began))
		oc.OK(b, "new-project", "first")
		if round == 1 {
			time.Sleep(time.Minute)
			printMemory(b, h.PIDs(b, h.Cluster(b, "clusters", name).Status.Hangar.ID))
		}
		h.OK(b, "sleep", name)
		wake.Measure(func() { oc.OK(b, "get", "projects") })
		h.OK(b, "destroy", "cluster", name)
	}
	// The first round takes the programs out of their images.
	fmt.Printf("\n%-28s %s\n%-28s %s\n%-28s %s\n\n", "until oc login succeeds", login[1:], "until Available", available[1:], "oc get projects, from sleep", wake[1:])
	b.ReportMetric(0, "ns/op")
}

func printMemory(b *testing.B, pids map[string]int) {
	var resident, own int
	for _, name := range slices.Sorted(maps.Keys(pids)) {
		status := Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pids[name])))(b)
		mebibytes := func(field string) int {
			return Must(strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1])))(b) >> 10
		}
		resident, own = resident+mebibytes("VmRSS"), own+mebibytes("RssAnon")
		fmt.Printf("%-28s %4d MiB resident, %4d of them its own\n", name, mebibytes("VmRSS"), mebibytes("RssAnon"))
	}
	fmt.Printf("%-28s %4d MiB resident, %4d of them its own\n", "all", resident, own)
}
