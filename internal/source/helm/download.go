package helm

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// The limits on a Download, which runs in the operator.
const (
	maxArchive = 8 << 20
	// maxIndex bounds a repository's index, and maxIndexPart bounds the entries in it for the requested chart.
	maxIndex, maxIndexPart = 256 << 20, 4 << 20
)

// DownloadRequest is one call of helm fetch. Without a Repository, Name is the URL of an archive.
type DownloadRequest struct {
	Chart
	Username, Password string
	// CA, Certificate and Key are in PEM.
	CA, Certificate, Key string
}

// Download returns a chart's archive. Unlike Fetch, it uses no credentials but the request's, and writes no file.
// Its errors do not repeat the URL.
func Download(ctx context.Context, base *http.Transport, req DownloadRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address, err := url.Parse(cmp.Or(req.Repository, req.Name))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("its URL must start with https:// or http://")
	}
	transport, err := req.tlsTransport(base)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	from := newIndexRepository(address, req.Name,
		repositoryEntry{Username: req.Username, Password: req.Password}, transport)
	from.readIndex = func(r io.Reader) ([]byte, error) { return indexPart(r, req.Name) }
	from.login = "the keys username and password of fetch"
	location := req.Name
	if req.Repository != "" {
		version, err := from.resolve(ctx, req.Version)
		if err != nil {
			return nil, withoutURL(err)
		}
		location = from.urls[version]
	}
	data, err := from.get(ctx, location, func(r io.Reader) ([]byte, error) {
		return io.ReadAll(io.LimitReader(r, maxArchive+1))
	})
	if len(data) > maxArchive {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxArchive>>20)
	}
	return data, withoutURL(err)
}

func (req DownloadRequest) tlsTransport(base *http.Transport) (*http.Transport, error) {
	transport := base.Clone()
	config := cmp.Or(transport.TLSClientConfig, &tls.Config{})
	if transport.TLSClientConfig = config; req.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(req.CA)) {
			return nil, errors.New("ca_file holds no certificate in PEM")
		}
	}
	if req.Certificate != "" || req.Key != "" {
		own, err := tls.X509KeyPair([]byte(req.Certificate), []byte(req.Key))
		if err != nil {
			return nil, errors.New("cert_file and key_file are not a certificate and its key in PEM")
		}
		config.Certificates = []tls.Certificate{own}
	}
	return transport, nil
}

// indexKey is the line that starts a chart's versions in an index, as Helm writes it.
var indexKey = regexp.MustCompile(`^  "?([\w.][\w.-]*)"?:\s*$`)

// indexPart drops the versions of other charts while it reads. Parsing a large repository's whole index takes
// more memory than the operator has.
func indexPart(r io.Reader, chart string) ([]byte, error) {
	limited := &io.LimitedReader{R: r, N: maxIndex + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxIndexPart)
	var kept []byte
	for skipping := false; len(kept) <= maxIndexPart && lines.Scan(); {
		line := lines.Bytes()
		key := indexKey.FindSubmatch(line)
		if key != nil || len(line) > 0 && line[0] != ' ' {
			skipping = false
		}
		if !skipping {
			kept = append(append(kept, line...), '\n')
		}
		skipping = skipping || key != nil && !bytes.Equal(key[1], []byte(chart))
	}
	_, weight := object.Weigh(kept)
	if limited.N == 0 || len(kept) > maxIndexPart || weight > object.MaxDocumentWeight ||
		errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("it is over the limit of %d MiB, or of %d MiB for one chart; "+
			"give the URL of the chart's archive", maxIndex>>20, maxIndexPart>>20)
	}
	return kept, lines.Err()
}
