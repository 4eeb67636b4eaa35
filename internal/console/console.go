// Package console serves the fleet's web pages. It reads with its user's own rights, and changes things by running that
// user's commands.
package console

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

//go:embed pages static
var files embed.FS

// Options are what a console works with.
type Options struct {
	// Client has a deadline, and Watcher has none.
	Client  client.Client
	Watcher client.WithWatch
	// Side names the management side.
	Side string
	// Namespace is empty for all. DefaultNamespace is offered for a new cluster.
	Namespace, DefaultNamespace string
	// Pods says that the management side is Kubernetes.
	Pods bool
	// Run carries out a hangar command on the management side, and Check runs `hangar check` on some YAML.
	Run   func(ctx context.Context, out, errOut io.Writer, args ...string) error
	Check func(ctx context.Context, out io.Writer, objects string) error
	// Measure returns the load of each control plane that it can, by ID.
	Measure func(context.Context) map[string]Load
}

// A console is one run's server.
type console struct {
	Options
	// base is the path that all others begin with. It is the token: unlike a cookie, no other port gets it.
	base, host string
	pages      *template.Template
	clusters   *clusterCache
	history    history
	jobs       *jobs
}

// Serve tells its URL, and serves until ctx ends.
func Serve(ctx context.Context, port int, o Options, listening func(url string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	c := &console{Options: o, base: "/" + rand.Text(), host: listener.Addr().String(), jobs: newJobs(ctx, o)}
	c.clusters = startClusterCache(ctx, o)
	c.pages = template.Must(template.New("").Funcs(template.FuncMap{
		"path":   c.path,
		"age":    fleet.Age,
		"tone":   fleet.ToneOf,
		"tally":  fleet.Tally,
		"unfold": problem.Unfold,
		"bytes":  func(n int64) string { return humanize.IBytes(uint64(n)) },
	}).ParseFS(files, "pages/*.html"))
	server := &http.Server{
		Handler:           c.guard(c.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	go c.history.record(ctx, o.Measure)
	listening("http://" + c.host + c.path())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *console) path(elements ...string) string {
	escaped := make([]string, len(elements))
	for i, element := range elements {
		escaped[i] = url.PathEscape(element)
	}
	return c.base + "/" + strings.Join(escaped, "/")
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /changes", c.awaitChange)
	mux.Handle("GET /{$}", c.page("clusters", c.listClusters))
	mux.Handle("GET /clusters/{namespace}/{name}", c.page("cluster", c.showCluster))
	mux.Handle("GET /clusters/{namespace}/{name}/logs", c.page("logs", c.showLog))
	mux.Handle("POST /clusters/{namespace}/{name}/kubeconfig", c.action(c.downloadKubeconfig))
	mux.Handle("POST /clusters/{namespace}/{name}/{action}", c.action(c.actOnCluster))
	mux.Handle("GET /new", c.page("new", c.showForm))
	mux.Handle("POST /new", c.action(c.create))
	mux.Handle("GET /rollouts", c.page("rollouts", c.listRollouts))
	mux.Handle("GET /rollouts/{name}", c.page("rollout", c.showRollout))
	mux.Handle("POST /rollouts/{name}/{action}", c.action(c.actOnRollout))
	return http.StripPrefix(c.base, mux)
}

// guard admits only this run's own pages: not another site, by its origin or by a name that it points at this address.
func (c *console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		// A forwarded port may have another number.
		host, _, _ := net.SplitHostPort(r.Host)
		origin := r.Header.Get("Origin")
		token, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if host != "127.0.0.1" && host != "localhost" ||
			origin != "http://"+r.Host && (origin != "" || r.Method != http.MethodGet) ||
			subtle.ConstantTimeCompare([]byte("/"+token), []byte(c.base)) == 0 {
			http.Error(w, "This is not the address of the console. Open the one that `hangar console` printed.", http.StatusForbidden)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
		next.ServeHTTP(w, r)
	})
}

// A view is what a page's template gets.
type view struct {
	Title, Side string
	// Version is that of the list of clusters that it shows, if it shows one.
	Version string
	Jobs    []job
	Data    any
}

func (c *console) page(name string, fill func(*http.Request, *view) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &view{}
		if err := fill(r, v); err != nil {
			c.fail(w, v, err)
			return
		}
		c.render(w, http.StatusOK, name, v)
	}
}

func (c *console) action(act func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := act(w, r); err != nil {
			c.fail(w, &view{}, err)
		}
	}
}

func (c *console) render(w http.ResponseWriter, status int, name string, v *view) {
	v.Side = c.Side
	var page bytes.Buffer
	if err := c.pages.ExecuteTemplate(&page, name+".html", v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}

// fail shows a state that a person has to act on.
func (c *console) fail(w http.ResponseWriter, v *view, err error) {
	status, fix := http.StatusBadRequest, "Go back, and correct that."
	var command string
	_, unreachable := errors.AsType[*url.Error](err)
	switch v.Title = "That did not work"; {
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		status, v.Title = http.StatusForbidden, "You may not see this"
		fix = "Ask an administrator for access, or start the console in your team's namespace:"
		command = "hangar console -n NAMESPACE"
	case apierrors.IsNotFound(err):
		status, v.Title, fix = http.StatusNotFound, "Not found", "It may have been destroyed. The list has all that exist."
	case unreachable, apierrors.ReasonForError(err) != "":
		status, v.Title = http.StatusBadGateway, "The management side does not answer"
		fix = "This page recovers when it does. Check your connection to it, or start it if it is on this machine:"
		command = "hangar up"
	}
	v.Data = struct{ Cause, Fix, Command string }{err.Error(), fix, command}
	c.render(w, status, "problem", v)
}
