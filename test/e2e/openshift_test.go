package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// openShiftRelease assembles one from OpenShift's real programs. The images that only workers would run are empty.
func openShiftRelease(t *testing.T, h *Hangar, more ...string) string {
	flags, push := OpenShiftFlags(t), somewhere(t)
	flags = append(flags, "--component=machine-config-operator="+push("machine-config-operator:1", Image(t, runtime.GOARCH, MachineConfigLayer(t))))
	flags = append(flags, "--program=apiserver-network-proxy="+Program(t, "proxy-agent"))
	for _, name := range strings.Fields("rhel-coreos pod keepalived-ipfailover coredns baremetal-runtimecfg oauth-proxy kube-rbac-proxy haproxy-router docker-registry") {
		flags = append(flags, "--component="+name+"="+push(name+":1", Image(t, runtime.GOARCH, Layer{name: ""})))
	}
	return strings.TrimSpace(h.OK(t, slices.Concat([]string{"release", "build"}, flags, more, destination(t))...))
}

// An account is a name and a password.
type account struct{ name, password string }

func (c cluster) kubeadmin(t *testing.T) account {
	t.Helper()
	return account{"kubeadmin", c.kubectl(t, "get", "secret", c.get(t).Status.KubeadminPassword.Name, "-o=go-template={{.data.password | base64decode}}")}
}

func (c cluster) oauthServer(t *testing.T) string {
	server, _, _ := strings.Cut(c.get(t).Status.OAuthCallbackURLTemplate, "/oauth2callback/")
	return server
}

// browser trusts the cluster's CAs and some others, and keeps cookies.
func (c cluster) browser(t *testing.T, cas ...[]byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(slices.Concat(append(cas, c.guest(t).Config(t).CAData)...))
	return &http.Client{Jar: Must(cookiejar.New(nil))(t), Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// scopedToken asks the OAuth server for a token as oc does, but with a scope.
func (c cluster) scopedToken(t *testing.T, who account, scope string) string {
	t.Helper()
	query := url.Values{"client_id": {openshift.ChallengingClient}, "response_type": {"token"}, "scope": {scope}}
	ask, browser := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, c.oauthServer(t)+"/oauth/authorize?"+query.Encode(), nil))(t), c.browser(t)
	ask.SetBasicAuth(who.name, who.password)
	ask.Header.Set("X-CSRF-Token", "1")
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer := Must(browser.Do(ask))(t) //nolint:bodyclose // on the next line
	Check(t, answer.Body.Close())
	return Must(url.ParseQuery(Must(answer.Location())(t).Fragment))(t).Get("access_token")
}

// useOpenShift does a first day's work, at once and with no second try.
func (c cluster) useOpenShift(t *testing.T, who account) OC {
	t.Helper()
	admin := c.guest(t)
	oc, project := NewOC(t, admin), "p-"+strings.ToLower(rand.Text()[:6])
	say := func(r Result) Result {
		t.Logf("%s: %.230s", who.name, strings.TrimSpace(strings.SplitN(r.Stdout+r.Stderr, "\n", 2)[0]))
		return r
	}
	say(oc.Login(t, who.name, strings.Repeat("wrong", 5))).Fails(t, "401")
	say(oc.Login(t, who.name, who.password)).OK(t)
	Contains(t, say(oc.Run(t, "", "whoami")).OK(t), strings.Replace(who.name, "kubeadmin", "kube:admin", 1))
	say(oc.Run(t, "", "new-project", project)).OK(t)
	say(oc.Run(t, "", "create", "route", "edge", "web", "--service=web", "--port=8080")).OK(t)
	say(oc.Run(t, "", "create", "imagestream", "app")).OK(t)
	Contains(t, oc.OK(t, "get", "route/web", "-o=jsonpath={.spec.host}"), "web-"+project+".apps."+c.name+".example.test")

	// An administrator may use any constraint, so the pod is asked for as someone who only edits the project.
	pod := []string{"run", "--image=app.invalid/app"}
	if who.name == "kubeadmin" {
		oc.OK(t, "policy", "add-role-to-user", "edit", "developer")
		pod = append(pod, "--as=developer")
	}
	Eventually(t, func() error { // Kubernetes' controllers see to a new namespace a moment later.
		if r := oc.Run(t, "", append(pod, "plain")...); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})
	Contains(t, oc.OK(t, "get", "pod/plain", "-o=yaml"), "openshift.io/scc: restricted-v2", "runAsUser: 10")
	say(oc.Run(t, "", append(pod, "root", "--privileged")...)).Fails(t, "unable to validate against any security context constraint", "Privileged containers are not allowed")

	narrow := "--token=" + c.scopedToken(t, who, "user:info")
	oc.OK(t, "whoami", narrow)
	say(oc.Run(t, "", "get", "namespaces", narrow)).Fails(t, "scopes [user:info] prevent this action")

	say(oc.Run(t, "", "delete", "project", project, "--wait=false")).OK(t)
	// A controller that waited out its own old lease would take over two minutes.
	admin.OK(t, "wait", "--for=delete", "namespace/"+project, "--timeout=90s")
	return oc
}

// requireRightsSuffice looks in the audit log for calls of the programs that were refused, and still would be: an
// API server refuses all for a moment as it starts.
func (c cluster) requireRightsSuffice(t *testing.T) {
	t.Helper()
	refused, seen, reviews := map[string]bool{}, map[string]bool{}, c.guest(t).Clientset(t).AuthorizationV1().SubjectAccessReviews()
	for line := range strings.Lines(c.audit(t)) {
		var event auditv1.Event
		if json.Unmarshal([]byte(line), &event) != nil || event.ResponseStatus == nil || event.ImpersonatedUser != nil {
			continue
		} else if program, _ := strings.CutPrefix(event.User.Username, "system:"); slices.Contains(release.OpenShiftPrograms(), program) {
			if seen[program] = true; event.ResponseStatus.Code != http.StatusForbidden || event.ObjectRef == nil {
				continue
			}
			o := event.ObjectRef
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: event.User.Username, Groups: event.User.Groups, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: event.Verb, Group: o.APIGroup, Resource: o.Resource, Subresource: o.Subresource, Namespace: o.Namespace, Name: o.Name,
			}}}
			if !Must(reviews.Create(t.Context(), review, metav1.CreateOptions{}))(t).Status.Allowed {
				refused[event.ResponseStatus.Message] = true
			}
		}
	}
	if len(refused) > 0 || len(seen) < 3 {
		t.Errorf("of the calls of %v, these were refused:\n%s", seen, strings.Join(slices.Sorted(maps.Keys(refused)), "\n"))
	}
}

// openShiftSide is a side that may be taken down, unless it is Kubernetes.
func openShiftSide(t *testing.T) *Hangar {
	if OpenShiftDir(t); pods != nil {
		return running
	}
	h := suite.New(t)
	h.OK(t, "up")
	return h
}

// downAndUp does nothing on Kubernetes.
func (c cluster) downAndUp(t *testing.T) {
	if pods == nil {
		c.OK(t, "down")
		c.OK(t, "up")
		c.settled(t)
	}
}

func TestOpenShift(t *testing.T) {
	h := openShiftSide(t)
	c, image := declare(t, h, "shift"), openShiftRelease(t, h)
	c.put(t, "secret generic", "pull", corev1.DockerConfigJsonKey, PullSecret("mirror.example.test", "puller", "pulling"))
	c.put(t, "secret generic", "ssh", v1beta1.SSHKeyKey, "ssh-ed25519 AAAA someone")
	ca, named := Certificate(t, "", "named.example.test")
	c.put(t, "secret generic", "named", corev1.TLSCertKey, string(named.Cert), corev1.TLSPrivateKeyKey, string(named.Key))
	c.put(t, "configmap", "trust", v1beta1.CABundleKey, string(ca))
	c.apply(t, published()+"\nrelease: {image: '"+image+`'}
dns: {baseDomain: example.test}
controllerAvailabilityPolicy: SingleReplica
pullSecret: {name: pull}
sshKey: {name: ssh}
imageContentSources: [{source: source.example.test/a, mirrors: [mirror.example.test/a]}]
additionalTrustBundle: {name: trust}
configuration:
  apiServer: {tlsSecurityProfile: {type: Modern}, servingCerts: {namedCertificates: [{names: [named.example.test], servingCertificate: {name: named}}]}}
  oauth: {tokenConfig: {accessTokenMaxAgeSeconds: 7200, accessTokenInactivityTimeout: 1h}}
  proxy: {httpsProxy: "http://proxy.example.test:3128"}
  image: {allowedRegistriesForImport: [{domainName: allowed.invalid}], registrySources: {insecureRegistries: [plain.example.test]}}
  network: {serviceNodePortRange: 31000-31099, externalIP: {policy: {allowedCIDRs: [192.0.2.0/24], rejectedCIDRs: [192.0.2.0/28]}}}`)
	admin, saved := c.settled(t), filepath.Join(t.TempDir(), "saved.hangar")
	kubeadmin := c.kubeadmin(t)
	oc := c.useOpenShift(t, kubeadmin)
	oc.OK(t, "new-project", "kept")
	oc.OK(t, "create", "route", "edge", "kept", "--service=kept", "--port=8080", "--hostname=a-secret-host.example.test")
	c.hangar(t, "backup", "--to", saved).OK(t)
	stillWorks := func(t *testing.T) {
		t.Helper()
		Contains(t, oc.OK(t, "get", "route/kept", "-n=kept"), "a-secret-host")
	}

	t.Run("status says how to sign in, and nothing shows the password", func(t *testing.T) {
		status := c.hangar(t, "status").OK(t)
		Contains(t, status, "✓ openshift-apiserver", "*.apps.shift.example.test", "oc login --kubeconfig shift.kubeconfig "+oc.Server+" -u kubeadmin", "shift-kubeadmin-password")
		c.await(t, v1beta1.IgnoredFields, metav1.ConditionFalse)
		c.await(t, v1beta1.ClusterVersionAvailable, metav1.ConditionTrue)
		dump := Run(t, Command(t, "tar", "-xvzOf", strings.TrimSpace(c.hangar(t, "dump", "cluster", "--artifact-dir", t.TempDir()).OK(t))))
		Contains(t, dump.Stderr, "oauth-server.log")
		if all := dump.OK(t) + status; strings.Contains(all, kubeadmin.password) || strings.Contains(all, strings.TrimSpace(oc.OK(t, "whoami", "-t"))) {
			t.Error("the password or a token is in the dump")
		}
	})
	t.Run("the cluster's configuration is kept", func(t *testing.T) { configurationIsKept(t, admin) })
	t.Run("its settings reach the programs", func(t *testing.T) { c.settingsTakeEffect(t, oc) })
	t.Run("the programs' rights suffice, and go no further", func(t *testing.T) { c.rightsAreNarrow(t, oc, admin) })
	t.Run("workers", func(t *testing.T) { c.openShiftWorkers(t, image) })

	if pods == nil {
		t.Run("after down and up", func(t *testing.T) {
			c.downAndUp(t)
			stillWorks(t)
			c.useOpenShift(t, kubeadmin)
		})
		t.Run("after its controllers were killed", func(t *testing.T) {
			for _, name := range []string{v1beta1.ClusterPolicyController, v1beta1.OpenShiftControllerManager} {
				Check(t, syscall.Kill(c.PIDs(t, c.id(t))[name], syscall.SIGKILL))
			}
			c.useOpenShift(t, kubeadmin)
		})
	}
	t.Run("a client wakes it", func(t *testing.T) {
		c.hangar(t, "sleep").OK(t)
		c.requireAsleep(t)
		stillWorks(t)
		c.settled(t)
		c.useOpenShift(t, kubeadmin)
	})
	t.Run("with new keys", func(t *testing.T) {
		c.hangar(t, "rotate", "encryption-key").OK(t)
		oc.Login(t, kubeadmin.name, kubeadmin.password).OK(t) // OpenShift takes any write of that user's Secret for a new password
		stillWorks(t)
		if _, snapshot := c.unpack(t, saved); bytes.Contains(snapshot, []byte("a-secret-host")) || !bytes.Contains(snapshot, []byte("/openshift.io/routes/kept/kept")) {
			t.Error("etcd does not have the Route, or has it in the clear")
		}
		c.hangar(t, "rotate", "ca").OK(t)
		stillWorks(t)
		c.useOpenShift(t, kubeadmin)
		c.hangar(t, "rotate", "admin-kubeconfigs").OK(t)
		NewOC(t, c.guest(t)).Login(t, kubeadmin.name, kubeadmin.password).Fails(t, "401")
		NewOC(t, c.guest(t)).Login(t, kubeadmin.name, c.kubeadmin(t).password).OK(t)
	})
	t.Run("identity providers", c.identityProviders)
	t.Run("restored under another name, on other ports", func(t *testing.T) {
		again := declare(t, h, "again")
		again.hangar(t, "restore", "--from", saved).OK(t)
		NewOC(t, again.settled(t)).Login(t, kubeadmin.name, kubeadmin.password).Fails(t, "401")
		Contains(t, again.useOpenShift(t, again.kubeadmin(t)).OK(t, "get", "route/kept", "-n=kept"), "a-secret-host")
		again.hangar(t, "destroy", "cluster").OK(t)
	})
	c.hangar(t, "destroy", "cluster").OK(t)
	c.Management().Run(t, "", "get", "secret/shift-kubeadmin-password", "-n", c.namespace).Fails(t, "NotFound")
}

func TestOpenShiftWithoutItsOptionalParts(t *testing.T) {
	h := openShiftSide(t)
	c, provider := declare(t, h, "spare"), startIssuer(t)
	c.put(t, "configmap", "issuer", v1beta1.CABundleKey, string(provider.ca))
	c.apply(t, "release: {image: '"+openShiftRelease(t, h)+`'}
capabilities: {disabled: [ImageRegistry]}
hangar: {capabilities: {disabled: [Build, DeploymentConfig]}}
configuration:
  featureGate: {featureSet: TechPreviewNoUpgrade}
  authentication:
    type: OIDC
    oidcProviders: [{name: a, issuer: {issuerURL: "`+provider.URL+`/", audiences: [kubectl], issuerCertificateAuthority: {name: issuer}}, claimMappings: {username: {claim: email}}}]`)
	admin := c.settled(t)
	if hc := c.get(t); hc.Status.KubeadminPassword != nil || len(hc.Status.Hangar.Components) != 7 {
		t.Errorf("it has kubeadmin, or runs %+v", hc.Status.Hangar.Components)
	}
	if served := admin.OK(t, "api-versions"); regexp.MustCompile(`(?m)^(build|apps|oauth|user)\.openshift`).MatchString(served) {
		t.Errorf("it serves %s", served)
	}
	oc := NewOC(t, admin)
	oc.OK(t, "login", oc.Server, "--insecure-skip-tls-verify", "--token", provider.signIn(t, "kubectl", "test-user2"))
	admin.OK(t, "create", "clusterrolebinding", "all", "--clusterrole=self-provisioner", "--group=system:authenticated")
	oc.OK(t, "new-project", "mine")
	oc.OK(t, "create", "imagestream", "app")
	oc.OK(t, "wait", "--for=create", "serviceaccount/default", "--timeout=2m")
	if made := oc.OK(t, "get", "serviceaccounts,secrets,imagestreams"); regexp.MustCompile("builder|deployer|dockercfg|image-registry").MatchString(made) {
		t.Errorf("a project has %s", made)
	}
	c.requireRightsSuffice(t)
	c.hangar(t, "upgrade", "cluster", "--wait", "--release-image", openShiftRelease(t, h, "--name=4.21.1")).OK(t)
	c.await(t, v1beta1.ClusterVersionAvailable, metav1.ConditionTrue, "4.21.1")
	Contains(t, oc.OK(t, "get", "imagestreams")+admin.OK(t, "get", "featuregate/cluster", "-o=yaml"), "app", "version: 4.21.1")
	c.patch(t, "{release: {image: 'builtin:"+Kubernetes+"'}}")
	c.await(t, v1beta1.ValidReleaseImage, metav1.ConditionFalse, "openshift-apiserver", "same kind")
}

// openShiftWithAWorker runs only as pods. The worker's kubelet is upstream's, and it has no pod network.
func openShiftWithAWorker(t *testing.T) {
	c := declare(t, openShiftSide(t), "tripled")
	c.apply(t, onNodePort()+"\ncontrollerAvailabilityPolicy: HighlyAvailable\ndns: {baseDomain: example.test}\nrelease: {image: '"+openShiftRelease(t, running)+"'}"+c.withMirror(t))
	c.await(t, v1beta1.Available, metav1.ConditionTrue)
	c.settled(t)
	oc := c.useOpenShift(t, c.kubeadmin(t))
	c.joinPlainWorker(t, lab.Add(t, suite, 6))
	oc.OK(t, "run", "app", "-n=default", "--image", lab.ProbeImage, "--overrides", `{"spec": {"hostNetwork": true, "tolerations": [{"operator": "Exists"}]}}`, "--", "serve")
	Eventually(t, func() error {
		if r := oc.Run(t, "", "exec", "app", "-n=default", "--", "probe", "get", "https://172.20.0.1:6443/version"); !strings.Contains(r.Stdout, "gitVersion") {
			return errors.New(r.Stdout + r.Stderr)
		}
		return nil
	})
	c.destroyAll(t)
}
