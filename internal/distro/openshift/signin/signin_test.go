package signin

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestWhatTheOAuthServerWouldNotTakeIsRefused(t *testing.T) {
	const openID, secret = "{name: a, type: OpenID, openID: {clientID: a, clientSecret: {name: a}, ", "clientID: a, clientSecret: {name: a}"
	search := func(url string) string {
		return "{name: a, type: LDAP, ldap: {attributes: {id: [dn]}, url: '" + url + "'}}"
	}
	for providers, want := range map[string]string{
		"{name: a, type: HTPasswd}":                                  "[0].htpasswd: it is missing",
		"{name: a, type: HTPasswd, htpasswd: {}}":                    "[0].htpasswd.fileData.name: it is missing",
		"{name: a, type: HTPasswd, htpasswd: {filedata: {name: a}}}": `unknown field "identityProviders[0].htpasswd.filedata"`,
		"{name: [a]}":                                                     "cannot unmarshal array",
		"{name: 'a/{b}', type: HTPasswd}":                                 "[0].name",
		"{name: a}, {name: a}":                                            "[1].name: a is listed twice",
		"{name: a, mappingMethod: generate}":                              "[0].mappingMethod",
		"{name: a, type: Google, google: {}}":                             "work as OpenID",
		openID + "issuer: 'http://a'}}":                                   "[0].openID.issuer",
		openID + "issuer: 'https://a?b'}}":                                "[0].openID.issuer",
		search("https://a"):                                               "not an ldap or ldaps URL",
		search("ldap://a/?uid?all"):                                       `no scope "all"`,
		search("ldap://a/?uid?sub?(a=b"):                                  "is malformed",
		search("ldap://a/?uid?sub?(a=b)?!x"):                              "more than",
		"{name: a, type: LDAP, ldap: {url: 'ldaps://a', bindDN: a}}":      "together with bindPassword",
		"{name: a, type: LDAP, ldap: {url: 'ldaps://a', insecure: true}}": "turns off TLS",
		"{name: a, type: GitHub, github: {" + secret + "}}":               "everyone who has a GitHub account",
		"{name: a, type: GitHub, github: {teams: [''], " + secret + "}}":  "everyone who has a GitHub account",
	} {
		_, found := Parse(Must(yaml.YAMLToJSON([]byte("identityProviders: [" + providers + "]")))(t))
		ErrorContains(t, found.Err(), Field, want)
	}
	_, found := Parse([]byte(`{"tokenConfig": {"accessTokenMaxAgeSeconds": -1, "accessTokenInactivityTimeout": "1m"}}`))
	ErrorContains(t, found.Err(), "negative", "at least 5m")
}

func TestPasswordFiles(t *testing.T) {
	hash := "$05$" + strings.Repeat("a", 53)
	users := Must(readUsers([]byte("\ufeff# people\r\nada:$2b" + hash + "\r\n\r\n  grace:{SHA}" + strings.Repeat("b", 27) + "= ")))(t)
	if want := "ada:$2y" + hash + "\ngrace:{SHA}" + strings.Repeat("b", 27) + "=\n"; string(users) != want {
		t.Errorf("want %q, have %q", want, users)
	}
	for text, want := range map[string]string{
		"# nobody\n": "no user", "ada:hunter2": "line 1", "ada:$2y" + hash + "\nhunter2": "line 2", "ada:$6$hunter2": "line 1", "a/hunter2:$2y" + hash: "does not allow",
	} {
		_, err := readUsers([]byte(text))
		if ErrorContains(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v quotes the file", err)
		}
	}
}

func TestAnIssuerHasToBeWhoItIsNamedAs(t *testing.T) {
	var answer string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
	defer server.Close()
	q := Question{URL: server.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	for text, want := range map[string]string{
		"private": "is not this issuer's", `{"issuer": "https://private"}`: "is not this issuer's",
		`{"issuer": "` + server.URL + `/", "authorization_endpoint": "https://a", "token_endpoint": "http://private"}`: "not an https URL",
	} {
		answer = text
		_, err := q.Ask(t.Context(), &httpproxy.Config{})
		if ErrorContains(t, err, want); strings.Contains(err.Error(), "private") {
			t.Errorf("%v repeats the answer", err)
		}
	}
}
