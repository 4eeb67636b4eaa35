package cache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// requestTimeout outlasts an admission webhook's, so that the error names the webhook.
const requestTimeout = time.Minute

// A Cluster has the clients of one hosted cluster. They share a connection, and each request has a deadline.
type Cluster struct {
	// Config and HTTP make any other client.
	Config *rest.Config
	HTTP   *http.Client

	Dynamic dynamic.Interface
	// Metadata never reads a Secret's data.
	Metadata metadata.Interface
	Mapper   meta.RESTMapper

	clientset func() (*kubernetes.Clientset, error)
	// streaming has no deadline, and is for informers.
	streaming *http.Client

	mu        sync.Mutex
	informers map[informerKey]*informer
}

// Connect returns clients that are not shared, and whose connection is closed when ctx ends. It makes no request.
func Connect(ctx context.Context, config *rest.Config) (*Cluster, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Dial = dialer.DialContext
	if config.Proxy == nil {
		// This is the default. Naming it keeps the transport out of client-go's process-wide cache.
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	streaming, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("loading the credential for %s: %w", config.Host, err)
	}
	c := &Cluster{
		Config:    config,
		HTTP:      &http.Client{Transport: streaming.Transport, Timeout: requestTimeout},
		streaming: streaming,
		informers: map[informerKey]*informer{},
	}
	c.clientset = sync.OnceValues(func() (*kubernetes.Clientset, error) {
		return kubernetes.NewForConfigAndClient(config, c.HTTP)
	})
	var dynamicErr, metadataErr, mapperErr error
	c.Dynamic, dynamicErr = dynamic.NewForConfigAndClient(config, c.HTTP)
	c.Metadata, metadataErr = metadata.NewForConfigAndClient(config, c.HTTP)
	c.Mapper, mapperErr = apiutil.NewDynamicRESTMapper(config, c.HTTP)
	if err := errors.Join(dynamicErr, metadataErr, mapperErr); err != nil {
		return nil, fmt.Errorf("making the clients for %s: %w", config.Host, err)
	}
	context.AfterFunc(ctx, dialer.CloseAll)
	return c, nil
}

// Clientset is made on first use, since it is large and a cluster with no nodes needs none.
func (c *Cluster) Clientset() (*kubernetes.Clientset, error) { return c.clientset() }
