package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	remotetransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// A Failure is one of the ways in which a place can fail to serve an image.
type Failure string

// The failures that call for different fixes.
const (
	Unauthorized   Failure = "unauthorized"
	NotFound       Failure = "not found"
	BadCertificate Failure = "bad certificate"
	DigestMismatch Failure = "digest mismatch"
	Unreachable    Failure = "unreachable"
	Refused        Failure = "failed"
)

// An Attempt is what happened at one place.
type Attempt struct {
	Location    Ref
	Failure     Failure
	Detail, Fix string
}

// An Error says why an image could not be had, with each place that was tried.
type Error struct {
	Ref      Ref
	Attempts []Attempt
}

func (e *Error) Error() string {
	switch {
	case len(e.Attempts) == 0:
		return fmt.Sprintf("%s: its source is blocked by NeverContactSource, and no mirror applies\n"+
			"  name the image by digest, or add an ImageTagMirrorSet", e.Ref)
	case len(e.Attempts) == 1 && e.Attempts[0].Location == e.Ref:
		a := e.Attempts[0]
		return fmt.Sprintf("%s: %s: %s\n  %s", e.Ref, a.Failure, a.Detail, a.Fix)
	}
	text := e.Ref.String() + ": no place has it"
	for _, a := range e.Attempts {
		text += fmt.Sprintf("\n  %s: %s: %s; %s", a.Location.Name(), a.Failure, a.Detail, a.Fix)
	}
	return text
}

var errDigestMismatch = errors.New("the content does not match its digest")

func (c *Client) explain(location Ref, err error) Attempt {
	attempt := func(f Failure, detail, fix string) Attempt { return Attempt{location, f, detail, fix} }
	var (
		status      *remotetransport.Error
		certificate *tls.CertificateVerificationError
		dial        *net.OpError
		request     *url.Error
	)
	text := err.Error()
	switch {
	case errors.As(err, &certificate):
		return attempt(BadCertificate, certificate.Err.Error(),
			"add the registry's CA to the trust bundle (additionalTrustBundle, or --certificate-authority)")
	// The library has no type for the mismatches that it finds first.
	case errors.Is(err, errDigestMismatch), strings.Contains(text,
		"does not match requested digest"), strings.Contains(text, "error verifying"):
		return attempt(DigestMismatch, errDigestMismatch.Error(), "the copy there is damaged: push or mirror it again")
	case errors.Is(err, fs.ErrNotExist):
		return attempt(NotFound, text, "check the directory and the tag")
	case errors.As(err, &status) && (status.StatusCode == http.StatusUnauthorized || status.StatusCode == http.StatusForbidden):
		login := c.login(location)
		return attempt(Unauthorized, fmt.Sprintf("the registry answered %d%s", status.StatusCode, login.sent), login.fix)
	case errors.As(err, &status) && status.StatusCode == http.StatusNotFound:
		return attempt(NotFound, "the registry answered 404", "check the repository and the tag or digest")
	case errors.As(err, &status):
		return attempt(Refused,
			fmt.Sprintf("the registry answered %d %s", status.StatusCode, http.StatusText(status.StatusCode)),
			"try again later, or see the registry's log")
	case errors.As(err, &dial):
		return attempt(Unreachable, dial.Error(), "check the address, the network and HTTPS_PROXY")
	case errors.Is(err,
		http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)) && !c.transport.allowsPlain(location.Host):
		return attempt(Unreachable, errPlainHTTP.Error(), "serve the registry over TLS, or allow plain HTTP with --insecure")
	case errors.As(err, &request):
		// The URL is left out: after a redirect it may be signed.
		return attempt(Unreachable, request.Err.Error(), "check the address, the network and HTTPS_PROXY")
	}
	return attempt(Refused, text, "check that this is an image")
}
