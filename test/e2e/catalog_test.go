package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

// serveCatalog runs `catalog serve` until the test ends, and returns a function that has the real grpcurl call it.
func serveCatalog(t *testing.T, sources ...string) func(args ...string) Result {
	address := fmt.Sprint("127.0.0.1:", FreePort(t))
	server := suite.New(t).Command(t, append([]string{"catalog", "serve", "--address", address}, sources...)...)
	Check(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() })
	call := func(args ...string) Result {
		return Run(t, Command(t, Program(t, "grpcurl"), append([]string{"-plaintext", "-d", args[0], address}, args[1:]...)...))
	}
	Eventually(t, func() error {
		if r := call("", "grpc.health.v1.Health/Check"); !strings.Contains(r.Stdout, `"SERVING"`) {
			return errors.New(r.Stderr)
		}
		return nil
	})
	return call
}

// fieldsOf lists some fields of each message, with a slash between them.
func fieldsOf(t *testing.T, r Result, fields ...string) (all []string) {
	t.Helper()
	for messages := json.NewDecoder(strings.NewReader(r.OK(t))); messages.More(); {
		var message map[string]any
		Check(t, messages.Decode(&message))
		var values []string
		for _, field := range fields {
			values = append(values, strings.ReplaceAll(fmt.Sprint(message[field]), "<nil>", "-"))
		}
		all = append(all, strings.Join(values, "/"))
	}
	return all
}

func TestGrpcurlGetsTheRightAnswersFromAllTenCalls(t *testing.T) {
	t.Parallel()
	call := serveCatalog(t, slices.Concat(Data(t, "bundles/keda/*"), Data(t, "bundles/crane-operator/*"), Data(t, "bundles/node-healthcheck-operator/0.0.2"), Data(t, "bundles/catalogs/okd-oadp-operator"))...)
	const scaledObject = `{"group": "keda.sh", "version": "v1alpha1", "kind": "ScaledObject"}`
	for _, c := range []struct{ method, request, fields, want string }{
		{"ListPackages", "", "name", "crane-operator keda node-healthcheck-operator oadp-operator"},
		{"GetPackage", `{"name": "keda"}`, "name defaultChannelName channels", "keda/alpha/[map[csvName:keda.v2.3.0 name:alpha]]"},
		{"GetBundle", `{"pkgName": "keda", "channelName": "alpha", "csvName": "keda.v2.2.0"}`, "csvName version replaces bundlePath", "keda.v2.2.0/2.2.0/keda.v2.1.0/-"},
		{"GetBundleForChannel", `{"pkgName": "crane-operator", "channelName": "release-v1.4"}`, "csvName skipRange", "crane-operator.v1.4.5/>=0.0.0 <1.4.5"},
		{"GetBundleThatReplaces", `{"pkgName": "keda", "channelName": "alpha", "csvName": "keda.v2.1.0"}`, "csvName", "keda.v2.2.0"},
		{"GetChannelEntriesThatReplace", `{"csvName": "crane-operator.v1.4.3"}`, "bundleName replaces", "crane-operator.v1.4.4/crane-operator.v1.4.3 crane-operator.v1.4.5/crane-operator.v1.4.3"},
		{"GetChannelEntriesThatProvide", scaledObject, "bundleName replaces", "keda.v2.1.0/keda.v2.0.0 keda.v2.2.0/keda.v2.1.0 keda.v2.3.0/keda.v2.2.0"},
		{"GetLatestChannelEntriesThatProvide", scaledObject, "packageName channelName bundleName", "keda/alpha/keda.v2.3.0"},
		{"GetDefaultBundleThatProvides", scaledObject, "csvName channelName", "keda.v2.3.0/alpha"},
		{"ListBundles", "", "version", "1.4.3 1.4.4 1.4.5 2.1.0 2.2.0 2.3.0 0.0.2 1.4.0-2024-09-04-143635 1.4.0-2025-01-23-195220"},
	} {
		if got := strings.Join(fieldsOf(t, call(c.request, "api.Registry/"+c.method), strings.Fields(c.fields)...), " "); got != c.want {
			t.Errorf("%s: got %s\nwant %s", c.method, got, c.want)
		}
		if c.request != "" {
			Contains(t, call(strings.ReplaceAll(c.request, `": "`, `": "no-`), "api.Registry/"+c.method).Stderr, "NotFound")
		}
	}
	needy := call(`{"pkgName": "node-healthcheck-operator", "channelName": "alpha"}`, "api.Registry/GetBundleForChannel")
	Contains(t, fieldsOf(t, needy, "requiredApis")[0], "group:poison-pill.medik8s.io kind:PoisonPillRemediation")
	Contains(t, fieldsOf(t, needy, "dependencies")[0], "type:olm.gvk")
	Contains(t, fieldsOf(t, needy, "object")[0], `"kind":"CustomResourceDefinition"`, `"kind":"ClusterServiceVersion"`, `"kind":"Service"`)
	if properties := fieldsOf(t, needy, "properties")[0]; strings.Contains(properties, "olm.bundle.object") {
		t.Error("the objects were sent as properties too")
	}
	// This index has only a description of each bundle, so OLM has to unpack the image.
	channel := fieldsOf(t, call(`{"name": "oadp-operator"}`, "api.Registry/GetPackage"), "defaultChannelName")[0]
	Contains(t, fieldsOf(t, call(`{"pkgName": "oadp-operator", "channelName": "`+channel+`"}`, "api.Registry/GetBundleForChannel"), "bundlePath", "csvJson")[0], "quay.io/", `"kind":"ClusterServiceVersion"`, "OwnNamespace")
}

func TestWhatRenderPrintsIsACatalog(t *testing.T) {
	t.Parallel()
	h, v1, v2 := suite.New(t), Bundle{Package: "a", Version: "1.0.0"}.Folder(t), Bundle{Package: "a", Version: "2.0.0"}.Folder(t)
	asJSON := h.OK(t, "catalog", "render", v1, v2)
	Contains(t, asJSON, `"replaces": "a.v1.0.0"`)
	for name, text := range map[string]string{"c.json": asJSON, "c.yaml": h.OK(t, "catalog", "render", v2, v1, "-o=yaml")} {
		if again := h.OK(t, "catalog", "render", WriteFile(t, name, text)); again != asJSON {
			t.Errorf("%s renders as\n%s", name, again)
		}
	}
	h.Run(t, "catalog", "render", v1, v2, "--mode=replaces").Fails(t, "package a, channel stable", "several heads")
}
