package configclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// UserData says where a machine's configuration is.
type UserData struct {
	// Machine is the name that it gives, if any.
	Machine string
	source  *url.URL
	header  http.Header
	ca      []byte
	proxy   ignition.Proxy
}

// IsShim reports whether it leads to what a cloud stores, and not to the ignition server.
func (u UserData) IsShim() bool { return u.header.Get(ignition.ShimHeader) != "" }

// IsFor reports whether it leads to the pool that a machine with these settings has joined.
func (u UserData) IsFor(s ignition.Settings) bool {
	return s.Ignition == u.source.Host && s.Pool == u.header.Get("NodePool")
}

// ReadUserData takes what `hangar create ignition` prints, or a shim.
func ReadUserData(data []byte) (u UserData, err error) {
	const fix = "\n  give what `hangar create ignition --nodepool NAME` prints"
	config, err := ignition.Parse(data)
	if err != nil {
		return u, fmt.Errorf("%w%s", err, fix)
	}
	merge := config.Ignition.Config.Merge
	entries := ignition.Entries(config)
	notOurs := errors.New("it is not a pool's user data, which points at an ignition server" + fix + ", without --payload")
	if len(merge) != 1 || merge[0].Source == nil {
		return u, notOurs
	}
	var errs [4]error
	if len(entries) == 1 && entries[0].Path == ignition.HostnameFile {
		var name []byte
		name, errs[0] = ignition.Content(entries[0].Contents)
		u.Machine = strings.TrimSpace(string(name))
		entries = nil
		if len(validation.IsDNS1123Subdomain(u.Machine)) > 0 {
			return u, fmt.Errorf("its %s holds no DNS name in lower case%s", ignition.HostnameFile, fix)
		}
	}
	if len(entries)+len(config.Passwd.Users)+len(config.Systemd.Units) > 0 {
		return u, errors.New("it has files, units or users of its own, which join does not apply\n" +
			"  put those into a MachineConfig in the pool's spec.config")
	}
	u.source, errs[1] = url.Parse(*merge[0].Source)
	u.header, errs[2] = merge[0].HTTPHeaders.Parse()
	for _, authority := range config.Ignition.Security.TLS.CertificateAuthorities {
		ca, err := ignition.Content(authority)
		u.ca = append(append(u.ca, ca...), '\n')
		errs[3] = errors.Join(errs[3], err)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return u, fmt.Errorf("%w%s", err, fix)
	}
	u.proxy = ignition.ProxyOf(config)
	if u.ca == nil && !u.IsShim() {
		return u, notOurs
	}
	return u, nil
}

// Server follows a shim, if it is one.
func (u UserData) Server(ctx context.Context) (*Server, error) {
	if !u.IsShim() {
		s := NewServer(u.source.Host, u.ca)
		s.header = u.header
		return s, nil
	}
	stored, date, err := u.fetchStored(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching the configuration from %s: %w", u.source.Host, err)
	}
	// What only points at the ignition server is never large.
	if len(stored) < 4<<20 {
		if next, err := ReadUserData(stored); err == nil && !next.IsShim() {
			return next.Server(ctx)
		}
	}
	return &Server{whole: stored, Ahead: time.Since(date)}, nil
}

func (u UserData) fetchStored(ctx context.Context) (stored []byte, date time.Time, err error) {
	roots, _ := x509.SystemCertPool()
	if roots == nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(u.ca)
	transport := &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
		Proxy:             func(r *http.Request) (*url.URL, error) { return u.proxy.For(r.URL) },
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.source.String(), nil)
	if err != nil {
		return nil, date, err
	}
	request.Header = u.header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, date, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, date, fmt.Errorf("%s\n  it can be fetched only until the machine has joined or its token has run out; "+
			"have the pool make another machine", response.Status)
	}
	date, err = http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		date = time.Now()
	}
	// The clock is compared as of the answer's start.
	began := time.Now()
	stored, err = io.ReadAll(io.LimitReader(response.Body, 1<<30))
	return stored, date.Add(time.Since(began)), err
}
