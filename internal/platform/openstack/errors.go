package openstack

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// explain turns a client's error, or nil, into one that may be shown. It never holds an answer's whole
// body, in which Nova repeats a server's user data.
func explain(doing string, err error) error {
	if again, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		doing, err = "signing in again", again.ErrReauth
	} else if again, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = again.ErrOriginal
	}
	if _, known := errors.AsType[*platform.Error](err); known || err == nil {
		return err
	}
	reason := v1beta1.ReasonCloudError
	cause := scrub(err.Error())
	if answer, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); answered {
		kind, message := complaint(answer.Body)
		cause = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", answer.Actual, http.StatusText(answer.Actual), message), ": ")
		switch {
		case answer.Actual == http.StatusUnauthorized:
			reason = v1beta1.ReasonInvalidCredentials
			cause = "OpenStack does not accept the credentials\n" +
				"  correct the user, the password, the project and their domains in clouds.yaml"
		case kind == "OverQuota", strings.HasPrefix(message, "Quota exceeded"), strings.HasPrefix(message, "Maximum number of ports"), answer.Actual == http.StatusRequestEntityTooLarge:
			reason = v1beta1.ReasonQuotaExceeded
			cause = message + "\n  " + quotaFix
		case answer.Actual == http.StatusNotAcceptable:
			cause += "\n  Hangar needs Nova's API at " + microversion + ", which came with Rocky"
		}
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		reason = v1beta1.ReasonInvalidCredentials
		cause = cause + "\n  give the cloud's CA with --openstack-ca-cert-file, or under the key cacert of the Secret"
	} else if errors.As(err, new(*net.OpError)) {
		cause += "\n  check that the management side reaches the cloud's endpoints"
	}
	return &platform.Error{Reason: reason, Err: fmt.Errorf("%s: %s", doing, cause)}
}

const quotaFix = "free some of the project's resources, or have its quota raised"

var (
	markup = regexp.MustCompile(`(?s)<head>.*</head>|<h1>.*</h1>|<[^>]*>`)
	// secrets matches a field of user data with all that follows, and anything long enough to be a token or a part of one.
	secrets = regexp.MustCompile(`(?s)user_data.*|[A-Za-z0-9+/=_-]{65,}`)
)

// complaint finds the sentence in an answer. Most services wrap it in one object, each under a name of its own.
func complaint(body []byte) (kind, message string) {
	var wrapped map[string]struct{ Type, Message string }
	var flat struct{ Message string }
	if json.Unmarshal(body, &wrapped) == nil {
		for _, inner := range wrapped {
			return inner.Type, scrub(inner.Message)
		}
	} else if json.Unmarshal(body, &flat) == nil {
		body = []byte(flat.Message)
	}
	return "", scrub(markup.ReplaceAllString(string(body), " "))
}

func scrub(text string) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(secrets.ReplaceAllString(text, "[left out]")), " "))
}

func isGone(err error) bool { return gophercloud.ResponseCodeIs(err, http.StatusNotFound) }

// unlessGone is explain for a call to which it is as well that its object is not there.
func unlessGone(doing string, err error) error {
	if isGone(err) {
		return nil
	}
	return explain(doing, err)
}

// one requires that a field's search has found exactly one.
func one[T any](found []T, err error, field, what string) (only T, _ error) {
	switch {
	case err != nil:
		return only, err
	case len(found) == 0:
		return only, platform.Invalid(field, "the project has no "+what, "name one that it has")
	case len(found) > 1:
		return only, platform.Invalid(field, fmt.Sprintf("the project has more than one %s", what), "name it by its ID")
	}
	return found[0], nil
}
