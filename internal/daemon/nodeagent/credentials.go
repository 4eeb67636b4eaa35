package nodeagent

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// renew gets the node a certificate of the issuer, unless it has one. The kubelet would wait until its own had nearly
// expired.
func (d Disk) renew(ctx context.Context, api kubernetes.Interface, issuer []byte) error {
	if issuer == nil {
		return nil
	}
	cas, caErr := cert.ParseCertsPEM(issuer)
	have, err := d.credential()
	if err := errors.Join(caErr, err); err != nil || have.Leaf.CheckSignatureFrom(cas[0]) == nil {
		return err
	}
	signed, key, err := requestCertificate(ctx, api, have.Leaf.Subject)
	if err != nil {
		return err
	}
	got, err := cert.ParseCertsPEM(signed)
	if err != nil || got[0].CheckSignatureFrom(cas[0]) != nil {
		return errors.New("the control plane does not sign with it yet")
	}
	dir := d.path(path.Dir(ignition.NodeCredential))
	// The kubelet asks for a serving certificate whenever it starts without one.
	if err := os.RemoveAll(filepath.Join(dir, "kubelet-server-current.pem")); err != nil {
		return err
	}
	files, err := certificate.NewFileStore("kubelet-client", dir, dir, "", "")
	if err == nil {
		_, err = files.Update(signed, key)
	}
	return err
}

func requestCertificate(
	ctx context.Context, api kubernetes.Interface, subject pkix.Name,
) (signed, key []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	key, err = keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, nil, err
	}
	private, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return nil, nil, err
	}
	subject = pkix.Name{CommonName: subject.CommonName, Organization: subject.Organization}
	request, err := cert.MakeCSR(private, &subject, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}
	name, uid, err := csr.RequestCertificateWithContext(ctx, api, request, "",
		certificatesv1.KubeAPIServerClientKubeletSignerName, nil, usages, private)
	if err == nil {
		signed, err = csr.WaitForCertificate(ctx, api, name, uid)
	}
	return signed, key, err
}

// pointKubelet puts the API server's address, and any CAs that it embeds, into the kubeconfig that the kubelet wrote when
// it joined.
func (d Disk) pointKubelet(api string) error {
	config, err := clientcmd.LoadFromFile(d.path(ignition.KubeletKubeconfig))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + api
		if len(cluster.CertificateAuthorityData) > 0 {
			if cluster.CertificateAuthorityData, err = os.ReadFile(d.path(ignition.CAFile)); err != nil {
				return err
			}
		}
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return statefile.Replace(d.path(ignition.KubeletKubeconfig), text, statefile.Durable)
}

// ownServer is the server as a node that has joined reaches it: with the kubelet's certificate.
func (d Disk) ownServer(s ignition.Settings) (*configclient.Server, error) {
	ca, caErr := os.ReadFile(d.path(ignition.CAFile))
	certificate, err := d.credential()
	return configclient.NewServer(s.Ignition, ca, certificate), errors.Join(caErr, err)
}

func (d Disk) credential() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(d.path(ignition.NodeCredential), d.path(ignition.NodeCredential))
}
