package localregistry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A Server serves a store by the OCI distribution API.
type Server struct {
	Store Store
	// Port is where its user reaches it on loopback. Pushed images are named after that.
	Port uint16
	// BuiltIn returns the configuration of an empty image that is served under a name, or nil.
	BuiltIn func(name string) *v1.Config
}

// Host is the name under which a registry's user and its nodes know it.
func Host(port uint16) string { return fmt.Sprint("localhost:", port) }

func (s *Server) isOwn(host string) bool {
	return slices.Contains([]string{Host(s.Port), fmt.Sprint("127.0.0.1:", s.Port)}, host)
}

const (
	maxManifest = 4 << 20
	loadedPath  = "/hangar/loaded"
)

var requestPath = regexp.MustCompile(`^/v2/([a-z0-9._/-]+)/(manifests|blobs|blobs/uploads)/([\w.:-]*)$`)

// ForNodes only serves pulls. As a mirror, it is told which registry is meant.
func (s *Server) ForNodes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/", s.serve)
	mux.HandleFunc("GET "+loadedPath, s.serveLoaded)
	return mux
}

// ForUser also takes pushes.
func (s *Server) ForUser() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A web page can reach loopback through its user's browser.
		if !s.isOwn(r.Host) || r.Header.Get("Origin") != "" {
			fail(w, http.StatusForbidden, "DENIED", errors.New("this registry is "+Host(s.Port)))
			return
		}
		s.serve(w, r)
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	if r.URL.Path == "/v2/" {
		return
	}
	parts := requestPath.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		fail(w, http.StatusNotFound, "UNSUPPORTED", errors.New("no such path"))
		return
	}
	host := r.URL.Query().Get("ns")
	if host == "" || s.isOwn(host) {
		host = Host(s.Port)
	}
	repository, kind, reference := host+"/"+parts[1], parts[2], parts[3]
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	var err error
	switch {
	case kind == "manifests" && reads:
		err = s.getManifest(w, r, repository, reference)
	case kind == "manifests" && r.Method == http.MethodPut:
		err = s.putManifest(w, r, repository, reference)
	case kind == "blobs" && reads:
		err = s.getBlob(w, r, reference)
	case kind == "blobs/uploads" && !reads && r.Method != http.MethodDelete:
		err = s.upload(w, r, "/v2/"+parts[1]+"/blobs/", reference)
	default:
		fail(w, http.StatusMethodNotAllowed, "UNSUPPORTED", errors.New("this registry deletes nothing"))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && kind == "manifests":
		fail(w, http.StatusNotFound, "MANIFEST_UNKNOWN", errors.New("no such image"))
	case errors.Is(err, fs.ErrNotExist):
		fail(w, http.StatusNotFound, "BLOB_UNKNOWN", errors.New("no such blob"))
	case errors.Is(err, errDigest):
		fail(w, http.StatusBadRequest, "DIGEST_INVALID", err)
	case err != nil:
		fail(w, http.StatusBadRequest, "UNKNOWN", err)
	}
}

func fail(w http.ResponseWriter, status int, code string, cause error) {
	type failure struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string][]failure{"errors": {{code, cause.Error()}}})
}

func (s *Server) getBlob(w http.ResponseWriter, r *http.Request, reference string) error {
	digest, err := v1.NewHash(reference)
	if err != nil {
		return fs.ErrNotExist
	}
	file, err := os.Open(s.Store.blobPath(digest))
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (s *Server) getManifest(w http.ResponseWriter, r *http.Request, repository, reference string) error {
	digest, err := v1.NewHash(reference)
	if err != nil {
		digest, err = s.resolve(repository + ":" + reference)
	}
	if err != nil {
		return err
	}
	file, err := os.Open(s.Store.blobPath(digest))
	if err != nil {
		return err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxManifest))
	if err != nil {
		return err
	}
	m, err := parseManifest(raw)
	if err != nil {
		return fs.ErrNotExist // it is a layer
	}
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.Header().Set("Content-Type", string(m.MediaType))
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(raw)))
	return nil
}

// resolve prefers an image that the user has loaded to a built-in one.
func (s *Server) resolve(name string) (v1.Hash, error) {
	tag, err := s.Store.tags().Get(tagID(name))
	if err != nil {
		return v1.Hash{}, err
	}
	if tag != nil {
		return tag.Digest, nil
	}
	config := s.BuiltIn(name)
	if config == nil {
		return v1.Hash{}, fs.ErrNotExist
	}
	image, err := emptyImage(*config)
	if err != nil {
		return v1.Hash{}, err
	}
	stored, err := s.Store.AddImage("", image, false)
	return stored.Digest, err
}

// emptyImage has one layer with nothing in it, since containerd runs no image without one.
func emptyImage(config v1.Config) (v1.Image, error) {
	const endOfArchive = 1024
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, static.NewLayer(make([]byte, endOfArchive), types.OCIUncompressedLayer))
}

func (s *Server) putManifest(w http.ResponseWriter, r *http.Request, repository, reference string) error {
	raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxManifest))
	if err != nil {
		return err
	}
	name := repository + ":" + reference
	byDigest := strings.Contains(reference, ":")
	if byDigest {
		name = ""
	}
	tag, err := s.Store.AddManifest(name, raw, false)
	if err != nil {
		return err
	}
	if byDigest && tag.Digest.String() != reference {
		return errDigest
	}
	w.Header().Set("Docker-Content-Digest", tag.Digest.String())
	w.Header().Set("Location", r.URL.Path)
	w.WriteHeader(http.StatusCreated)
	return nil
}

// upload begins, continues or ends one. Any of its requests may carry content, and the one with a digest is the last.
func (s *Server) upload(w http.ResponseWriter, r *http.Request, blobsPath, id string) (err error) {
	if r.Method == http.MethodPost {
		id, err = s.Store.beginUpload()
	}
	if err != nil || id == "" || strings.Contains(id, ".") {
		return cmp.Or(err, fs.ErrNotExist)
	}
	size, err := s.Store.appendUpload(id, r.Body)
	if err != nil {
		return err
	}
	if !r.URL.Query().Has("digest") {
		w.Header().Set("Location", blobsPath+"uploads/"+id)
		w.Header().Set("Docker-Upload-UUID", id)
		w.Header().Set("Range", fmt.Sprint("0-", max(size-1, 0)))
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	digest, err := v1.NewHash(r.URL.Query().Get("digest"))
	if err == nil {
		err = s.Store.finishUpload(id, digest)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Location", blobsPath+digest.String())
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.WriteHeader(http.StatusCreated)
	return nil
}

func (s *Server) serveLoaded(w http.ResponseWriter, _ *http.Request) {
	tags, err := s.Store.Tags()
	if err != nil {
		fail(w, http.StatusInternalServerError, "UNKNOWN", err)
		return
	}
	var names []string
	for _, tag := range tags {
		if tag.Loaded {
			names = append(names, tag.Name)
		}
	}
	_ = json.NewEncoder(w).Encode(names)
}

// FetchLoaded asks a registry for the names of the images that every node is to have.
func FetchLoaded(ctx context.Context, registryURL string) (names []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registryURL+loadedPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&names)
	return names, err
}
