package references

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// entries is an object's data. No error about it ever quotes a value.
type entries map[string][]byte

func (e entries) copy(key string, into *[]byte, check func([]byte) error) error {
	data, ok := e[key]
	if !ok {
		return fmt.Errorf("has no key %q, only [%s]\n  add that key", key, strings.Join(slices.Sorted(maps.Keys(e)), " "))
	}
	if err := check(data); err != nil {
		return fmt.Errorf("key %q: %w", key, err)
	}
	*into = data
	return nil
}

func (e entries) pair(certKey, keyKey string) (p pki.Pair, err error) {
	if err := e.copy(certKey, &p.Cert, pki.CheckCertificates); err != nil {
		return p, err
	}
	err = e.copy(keyKey, &p.Key, func(key []byte) error {
		if _, err := tls.X509KeyPair(p.Cert, key); err != nil {
			return fmt.Errorf("not the PEM private key of %q\n  store the certificate and its own key", certKey)
		}
		return nil
	})
	p.Cert = append(slices.Clip(p.Cert), '\n') // it will have the key after it in one file
	return p, err
}

// CheckSSHKey catches the costly mistake: a private key in place of the public one.
func CheckSSHKey(data []byte) error {
	if strings.Contains(string(data), "PRIVATE KEY") {
		return errors.New("a private key\n  use the public one, from the .pub file")
	}
	return nil
}

func checkPrivateKey(data []byte) error {
	if _, err := keyutil.ParsePrivateKeyPEM(data); err != nil || checkPublicKey(data) != nil {
		return errors.New("not an RSA or ECDSA private key in PEM\n  make one with `openssl genrsa 2048`")
	}
	return nil
}

func checkPublicKey(data []byte) error {
	if _, err := pki.PublicKeys(data); err != nil {
		return errors.New("not an RSA or ECDSA public key in PEM\n  get it with `openssl pkey -pubout`")
	}
	return nil
}

func checkAESKey(data []byte) error {
	if n := len(data); n != 16 && n != 24 && n != 32 {
		return fmt.Errorf("%d bytes long, and an AES key is 16, 24 or 32\n  make one with `head -c 32 /dev/urandom`", n)
	}
	return nil
}

// checkKubeconfig refuses one that would have a component read files or run commands on the management side.
func checkKubeconfig(data []byte) error {
	config, err := clientcmd.Load(data)
	if err != nil || len(config.Clusters) == 0 {
		return errors.New("not a kubeconfig\n  store one that names a cluster and its server")
	}
	outside := slices.ContainsFunc(clientcmd.GetConfigFileReferences(config), func(path *string) bool { return *path != "" })
	for _, user := range config.AuthInfos {
		outside = outside || user.Exec != nil || user.AuthProvider != nil
	}
	if outside {
		return errors.New("names a file or a command\n  put certificates and tokens into the kubeconfig itself")
	}
	return nil
}
