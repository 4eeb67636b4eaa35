package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

const monitoring = "../../config/monitoring/"

// rulesFile is the PrometheusRule's spec, which is what Prometheus itself reads.
func rulesFile(t *testing.T) string {
	var rule struct{ Spec json.RawMessage }
	Check(t, yaml.Unmarshal(Must(os.ReadFile(monitoring+"alerts.yaml"))(t), &rule))
	return WriteFile(t, "rules.yaml", Must(yaml.JSONToYAML(rule.Spec))(t))
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	rules := rulesFile(t)
	Run(t, Command(t, Program(t, "promtool"), "check", "rules", rules)).OK(t)
	cases := string(Must(os.ReadFile("testdata/alerts.yaml"))(t))
	Run(t, Command(t, Program(t, "promtool"), "test", "rules", WriteFile(t, "cases.yaml", "rule_files: ["+rules+"]\n"+cases))).OK(t)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(Must(os.ReadFile(rules))(t)), -1) {
		Contains(t, cases, `alertname="`+alert[1]+`"`)
	}

	// Each panel's query is put to the same parser, as a rule.
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	Check(t, json.Unmarshal(Must(os.ReadFile(monitoring+"dashboard.json"))(t), &dashboard))
	queries := "groups:\n- name: panels\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			queries += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	Contains(t, Run(t, Command(t, Program(t, "promtool"), "check", "rules", WriteFile(t, "panels.yaml", queries))).OK(t), "SUCCESS")
	Contains(t, queries, "hangar_cluster_time_to_available_seconds")
	shared(t).Management().OK(t, "kustomize", Must(filepath.Abs(monitoring))(t))
}

func TestSeeingACluster(t *testing.T) {
	t.Parallel()
	h, address := suite.New(t), fmt.Sprint("127.0.0.1:", FreePort(t))
	h.OK(t, "up", "--metrics-address", address)
	c := declare(t, h, "watched")
	const password, quota = "hunter2-hunter2", 16 << 20
	c.put(t, "secret generic", "pull", corev1.DockerConfigJsonKey, PullSecret("registry.invalid", "me", password))
	c.apply(t, fmt.Sprintf(`release: {image: 'builtin:%s'}
pullSecret: {name: pull}
configuration: {proxy: {httpProxy: "http://me:%s@proxy.invalid:3128"}}
hangar:
  backup: {to: "%s/", schedule: "@daily"}
  components: [{name: etcd, extraArgs: {quota-backend-bytes: "%d"}}]`, OlderKubernetes, password, t.TempDir(), quota))
	guest := c.settled(t)
	configMaps := guest.Clientset(t).CoreV1().ConfigMaps("default")
	big := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"big": "yes"}}, Data: map[string]string{"a": strings.Repeat(rand.Text(), 20000)}}
	}
	takesWrites := func(t *testing.T) {
		Eventually(t, func() error {
			_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "small-"}}, metav1.CreateOptions{})
			return err
		})
	}
	// fill writes until etcd refuses.
	fill := func(t *testing.T, write func() error) {
		for range 1000 {
			if err := write(); err != nil {
				ErrorContains(t, err, "database space exceeded")
				return
			}
		}
		t.Fatal("etcd has no quota")
	}

	t.Run("a store that is full of history mends itself", func(t *testing.T) {
		Must(configMaps.Create(t.Context(), big("churn"), metav1.CreateOptions{}))(t)
		fill(t, func() error {
			_, err := configMaps.Update(t.Context(), big("churn"), metav1.UpdateOptions{})
			return err
		})
		takesWrites(t)
		Contains(t, c.hangar(t, "logs", "etcd").OK(t), "defragmented the store")
	})

	t.Run("one that is full of data says so, and goes on once some is deleted", func(t *testing.T) {
		// The first refusals are mended, for as long as there is waste to free.
		Eventually(t, func() error {
			fill(t, func() error {
				_, err := configMaps.Create(t.Context(), big(strings.ToLower(rand.Text())), metav1.CreateOptions{})
				return err
			})
			if !meta.IsStatusConditionTrue(c.get(t).Status.Conditions, v1beta1.Degraded) {
				return errors.New("it is not Degraded")
			}
			return nil
		})
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "used up its quota", "delete objects")
		guest.OK(t, "delete", "configmaps", "-l=big=yes", "--wait=false")
		takesWrites(t)
		c.settled(t)
	})

	t.Run("a dump has objects, events and logs, and no secret", func(t *testing.T) {
		files := Run(t, Command(t, "tar", "-xzvOf", strings.TrimSpace(c.hangar(t, "dump", "cluster", "--artifact-dir", t.TempDir()).OK(t))))
		Contains(t, files.Stderr, "hostedcluster.yaml", "control-plane/hostedcontrolplanes.yaml", "logs/etcd.log", "guest/nodes.yaml")
		for _, want := range []string{"Serving securely", "reason: EtcdQuotaExceeded", "http://REDACTED@proxy.invalid"} {
			if !strings.Contains(files.OK(t), want) {
				t.Errorf("the dump lacks %q", want)
			}
		}
		secrets := []string{password, "PRIVATE KEY"}
		for _, namespace := range []string{c.namespace, c.get(t).Status.Hangar.Namespace} {
			for _, secret := range Must(h.Management().Clientset(t).CoreV1().Secrets(namespace).List(t.Context(), metav1.ListOptions{}))(t).Items {
				for _, value := range secret.Data {
					secrets = append(secrets, string(value), base64.StdEncoding.EncodeToString(value))
				}
			}
		}
		for _, secret := range secrets {
			if strings.Contains(files.Stdout, secret) || strings.Contains(files.Stderr, "missing.txt") {
				t.Fatalf("the dump holds %.20q, or lacks a part:\n%s", secret, files.Stderr)
			}
		}
	})

	t.Run("every metric that an alert or a panel names is served", func(t *testing.T) {
		c.hangar(t, "backup").OK(t)
		c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--wait").OK(t)
		c.kubectl(t, "create", "serviceaccount", "scraper")
		c.kubectl(t, "create", "clusterrole", "scraper", "--verb=get", "--non-resource-url=/metrics")
		c.kubectl(t, "create", "clusterrolebinding", "scraper", "--clusterrole=scraper", "--serviceaccount=watched:scraper")
		token := strings.TrimSpace(c.kubectl(t, "create", "token", "scraper"))
		scrape := func() string {
			return Kubectl{Kubeconfig: os.DevNull}.OK(t, "get", "--raw=/metrics", "--server=https://"+address, "--insecure-skip-tls-verify", "--token", token)
		}
		served := scrape()
		const labels = `{cluster_name="watched",cluster_namespace="watched"`
		Contains(t, served, "hangar_cluster_condition"+labels+`,condition="Available"} 1`, "hangar_cluster_component_ready"+labels+`,component="etcd"} 1`,
			fmt.Sprintf("hangar_cluster_etcd_quota_bytes%s} %g", labels, float64(quota)), `version="`+Kubernetes)
		lint := Command(t, Program(t, "promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?hangar_.*\n`).FindAllString(served, -1), ""))
		Run(t, lint).OK(t)

		c.kubectl(t, "patch", "hc", c.name, "--type=json", "-p", `[{op: add, path: /metadata/finalizers/-, value: example.com/slow}]`)
		c.kubectl(t, "delete", "hc", c.name, "--wait=false")
		named := regexp.MustCompile(`hangar_cluster_\w+`).FindAllString(string(Must(os.ReadFile(monitoring+"alerts.yaml"))(t))+string(Must(os.ReadFile(monitoring+"dashboard.json"))(t)), -1)
		Eventually(t, func() error {
			if all := served + scrape(); slices.ContainsFunc(named, func(name string) bool { return !strings.Contains(all, "\n"+name+"{") }) {
				return fmt.Errorf("one of %s is not served", named)
			}
			return nil
		})
		c.kubectl(t, "patch", "hc", c.name, "--type=json", "-p", `[{op: remove, path: /metadata/finalizers/1}]`)
	})
}
