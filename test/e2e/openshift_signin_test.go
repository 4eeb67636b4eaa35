package e2e

import (
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	oidcstorage "github.com/zitadel/oidc/v3/example/server/storage"
	"golang.org/x/crypto/bcrypt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// identityProviders starts with kubeadmin, and ends with it.
func (c cluster) identityProviders(t *testing.T) {
	const users = "{name: local, type: HTPasswd, htpasswd: {fileData: {name: users}}}"
	ada, grace, kubeadmin := account{"ada", "analytical engine"}, account{"grace", "a nanosecond"}, c.kubeadmin(t)
	line := func(who account) string {
		return who.name + ":" + strings.Replace(string(Must(bcrypt.GenerateFromPassword([]byte(who.password), bcrypt.MinCost))(t)), "$2a$", "$2b$", 1) + "\r\n"
	}
	set := func(providers ...string) {
		c.patch(t, "{configuration: {oauth: {identityProviders: ["+strings.Join(providers, ", ")+"]}}}")
	}
	login := func(who account) Result { return NewOC(t, c.guest(t)).Login(t, who.name, who.password) }
	refused := func(still account, words ...string) {
		t.Helper()
		before := c.instances(t)
		c.await(t, v1beta1.ValidIDPConfiguration, metav1.ConditionFalse, append(words, "sign-in stays as it was")...)
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, words...)
		if login(still).OK(t); c.instances(t) != before {
			t.Errorf("something restarted for %v", words)
		}
	}

	set(users)
	refused(kubeadmin, "identityProviders[0].htpasswd.fileData", "Secret shift/users does not exist")
	c.put(t, "secret generic", "users", "htpasswd", line(ada))
	c.await(t, v1beta1.ValidIDPConfiguration, metav1.ConditionTrue, "local")
	admin := c.settled(t)
	c.kubectl(t, "wait", "--for=delete", "secret/shift-kubeadmin-password", "--timeout=2m")
	admin.OK(t, "wait", "--for=delete", "secret/kubeadmin", "-n=kube-system", "--timeout=2m")
	login(kubeadmin).Fails(t, "401")
	oc := c.useOpenShift(t, ada)
	oc.Run(t, "", "get", "namespaces").Fails(t, "Forbidden")
	oc.OK(t, "logout")
	Contains(t, c.hangar(t, "status").OK(t), "-u USER")

	c.put(t, "secret generic", "users", "htpasswd", line(ada)+"grace "+grace.password)
	refused(ada, "line 2 is not")
	set(users, "{name: two words, type: Keystone, keystone: {}}")
	refused(ada, "identityProviders[1].name", `type "Keystone"`)
	// A backup has what works, whatever the spec says.
	saved := filepath.Join(t.TempDir(), "saved.hangar")
	c.hangar(t, "backup", "--to", saved).OK(t)
	set(users)
	before := c.instances(t)
	c.put(t, "secret generic", "users", "htpasswd", line(ada)+line(grace))
	Eventually(t, func() error {
		if r := login(grace); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})
	if c.instances(t) != before {
		t.Error("something restarted for a new user")
	}
	c.downAndUp(t)
	c.useOpenShift(t, grace)

	copied := declare(t, c.Hangar, "copied")
	copied.hangar(t, "restore", "--from", saved).OK(t)
	copied.settled(t)
	copied.useOpenShift(t, ada)
	copied.hangar(t, "destroy", "cluster").OK(t)
	if pods == nil { // which could not reach an issuer on loopback
		c.signInElsewhere(t, users, set, func(words ...string) { refused(ada, words...) })
		login(ada).OK(t)
	}
	c.requireRightsSuffice(t)

	set()
	c.kubectl(t, "wait", "--for=create", "secret/shift-kubeadmin-password", "--timeout=2m")
	c.settled(t)
	login(c.kubeadmin(t)).OK(t)
	login(ada).Fails(t, "401")
}

// signInElsewhere goes through a real issuer's login form, and has the server start with the other types too.
func (c cluster) signInElsewhere(t *testing.T, users string, set func(...string), refused func(...string)) {
	provider := startIssuer(t, oidcstorage.WebClient("shift", "hush", c.oauthServer(t)+"/oauth2callback/sso"))
	c.put(t, "secret generic", "client", "clientSecret", "hush\n")
	c.put(t, "configmap", "issuer", "ca.crt", string(provider.ca))
	sso := func(more string) string {
		return "{name: sso, type: OpenID, openID: {issuer: '" + provider.URL + "/', clientID: shift, clientSecret: {name: client}, extraScopes: [profile, email], claims: {preferredUsername: [email]}" + more + "}}"
	}
	set(users, sso(""))
	refused("identityProviders[1].openID.issuer", "unknown authority")
	set(users, sso(", ca: {name: issuer}"),
		"{name: hub, type: GitHub, github: {clientID: id, clientSecret: {name: client}, hostname: hub.invalid}}",
		"{name: directory, type: LDAP, ldap: {url: 'ldap://127.0.0.1:1/dc=a?uid?sub?(a=b)', insecure: true, attributes: {id: [dn]}}}")
	c.await(t, v1beta1.ValidIDPConfiguration, metav1.ConditionTrue, "local, sso, hub, directory")
	c.settled(t)

	browser := c.browser(t, provider.ca)
	visit := func(address string, form url.Values) (*url.URL, string) {
		method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[form == nil]
		ask := Must(http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode())))(t)
		ask.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer := Must(browser.Do(ask))(t) //nolint:bodyclose // on the next line
		defer answer.Body.Close()
		return answer.Request.URL, string(Must(io.ReadAll(answer.Body))(t))
	}
	find := func(page, pattern string) string {
		found := regexp.MustCompile(pattern).FindStringSubmatch(page)
		if found == nil {
			t.Fatalf("no %s in %s", pattern, page)
		}
		return html.UnescapeString(found[1])
	}
	_, choices := visit(c.oauthServer(t)+"/oauth/token/request", nil)
	form, _ := visit(c.oauthServer(t)+find(choices, `href="([^"]*idp=sso[^"]*)"`), nil)
	_, page := visit(provider.URL+form.Path, url.Values{"id": {form.Query().Get("authRequestID")}, "username": {"test-user2"}, "password": {"verysecure"}})
	_, page = visit(c.oauthServer(t)+"/oauth/token/display", url.Values{"code": {find(page, `name="code" value="([^"]*)"`)}, "csrf": {find(page, `name="csrf" value="([^"]*)"`)}})
	oc := NewOC(t, c.guest(t))
	Contains(t, oc.OK(t, "login", oc.Server, "--insecure-skip-tls-verify", "--token", find(page, `(sha256~[-\w]+)`)), `as "test-user2@zitadel.ch"`)

	// An issuer that has answered is not asked again.
	provider.Close()
	c.patch(t, "{channel: other}")
	c.await(t, v1beta1.ValidIDPConfiguration, metav1.ConditionTrue, "sso")
}
