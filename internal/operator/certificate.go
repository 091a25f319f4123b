package operator

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// certificates are those of the webhook server, each reloaded when its files change.
//
// Under OLM there are two: OLM's own for the webhooks of the bundle, and the
// service CA's for those that daytwo registers itself. They name different Services.
type certificates []*certwatcher.CertWatcher

// loadCertificates reads the directory that the listener names, and the one in which OLM mounts its certificate, if it
// is there.
func loadCertificates(l Listener) (certificates, error) {
	olm := filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs")
	var dirs []string
	if l.CertDir != "" {
		dirs = append(dirs, filepath.Clean(l.CertDir))
	}
	if _, err := os.Stat(filepath.Join(olm, l.CertName)); !errors.Is(err, os.ErrNotExist) {
		dirs = slices.Compact(append(dirs, olm))
	}
	var result certificates
	for _, dir := range dirs {
		watcher, err := certwatcher.New(filepath.Join(dir, l.CertName), filepath.Join(dir, l.KeyName))
		if err != nil {
			return nil, fmt.Errorf("reading the webhook server's certificate: %w; see --webhook-cert-path", err)
		}
		result = append(result, watcher)
	}
	return result, nil
}

func (c certificates) watch(ctx context.Context, group *errgroup.Group) {
	for _, watcher := range c {
		group.Go(func() error { return watcher.Start(ctx) })
	}
}

// pick returns the certificate for the name that the client asks for, or else the first.
func (c certificates) pick(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	for _, watcher := range c {
		if certificate, err := watcher.GetCertificate(hello); err == nil &&
			hello.SupportsCertificate(certificate) == nil {
			return certificate, nil
		}
	}
	return c[0].GetCertificate(hello)
}

// signingKey returns a key derived from the first certificate's private key, or nil if there is none. Whoever has that
// private key could impersonate the webhooks anyway.
func (c certificates) signingKey() []byte {
	if len(c) == 0 {
		return nil
	}
	certificate, _ := c[0].GetCertificate(nil) // It returns what is loaded, and never fails.
	secret, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return nil
	}
	key, _ := hkdf.Key(sha256.New, secret, nil, "daytwo.dev/approval", sha256.Size) // It is nil after an error.
	return key
}
