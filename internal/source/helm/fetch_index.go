package helm

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// repositoryEntry is what helm repo add has stored.
type repositoryEntry struct {
	Name, URL, Username, Password string
	CertFile                      string `yaml:"certFile"`
	KeyFile                       string `yaml:"keyFile"`
	CAFile                        string `yaml:"caFile"`
	Insecure                      bool   `yaml:"insecure_skip_tls_verify"`
	PassCredentialsAll            bool   `yaml:"pass_credentials_all"`
}

// findRepositoryEntry returns the user's entry for a URL, or for a name given as @name or alias:name.
func findRepositoryEntry(repository string) (repositoryEntry, error) {
	file := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return repositoryEntry{}, err
	}
	var config struct{ Repositories []repositoryEntry }
	if yaml.Unmarshal(data, &config) != nil {
		return repositoryEntry{},
			object.Faultf(file, 0, "this is not a list of Helm repositories; check it with helm repo list")
	}
	for _, entry := range config.Repositories {
		if strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/") || repository == "@"+entry.Name ||
			repository == "alias:"+entry.Name {
			return entry, nil
		}
	}
	if strings.HasPrefix(repository, "@") || strings.HasPrefix(repository, "alias:") {
		return repositoryEntry{}, fmt.Errorf("the repository %s is not in %s; add it with helm repo add",
			repository, file)
	}
	return repositoryEntry{URL: repository}, nil
}

// tlsTransport returns a transport with the entry's certificates.
func (e repositoryEntry) tlsTransport(base *http.Transport) (*http.Transport, error) {
	transport := base.Clone()
	config := cmp.Or(transport.TLSClientConfig, &tls.Config{})
	transport.TLSClientConfig, config.InsecureSkipVerify = config, e.Insecure
	if e.CAFile != "" {
		authorities, err := os.ReadFile(e.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, object.Faultf(e.CAFile, 0, "it holds no certificate in PEM")
		}
	}
	if e.CertFile != "" {
		own, err := tls.LoadX509KeyPair(e.CertFile, e.KeyFile)
		if err != nil {
			return nil, &object.Error{File: e.CertFile, Err: err}
		}
		config.Certificates = []tls.Certificate{own}
	}
	return transport, nil
}

// indexRepository is a repository with an index.yaml.
type indexRepository struct {
	address   *url.URL
	chart     string
	entry     repositoryEntry
	transport http.RoundTripper
	readIndex func(io.Reader) ([]byte, error)
	// login names the command or keys that supply credentials, for error messages.
	login string
	// urls maps each of the chart's versions to its URL, once the index is read.
	urls     map[string]string
	versions []string
}

func newIndexRepository(
	address *url.URL, chart string, entry repositoryEntry, transport http.RoundTripper,
) *indexRepository {
	return &indexRepository{
		address: address, chart: chart, entry: entry, transport: transport, readIndex: tree.ReadAll,
		login: "helm repo add",
	}
}

// RoundTrip adds the credentials only to requests for the repository's own host, unless PassCredentialsAll is set. The
// index or a redirect may point to other hosts.
func (r *indexRepository) RoundTrip(request *http.Request) (*http.Response, error) {
	own := request.URL.Scheme == r.address.Scheme && request.URL.Host == r.address.Host
	if r.entry.Username != "" && (own || r.entry.PassCredentialsAll) {
		request = request.Clone(request.Context())
		request.SetBasicAuth(r.entry.Username, r.entry.Password)
	}
	return r.transport.RoundTrip(request)
}

func (r *indexRepository) get(
	ctx context.Context, reference string, read func(io.Reader) ([]byte, error),
) ([]byte, error) {
	target, err := r.address.JoinPath("/").Parse(reference)
	if err != nil {
		return nil, errors.New("the index has a URL that is not valid")
	}
	if target.RawQuery == "" && target.Host == r.address.Host {
		target.RawQuery = r.address.RawQuery
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	// Without this, Go unzips an archive that a server labels as gzip encoding.
	if reference != indexFile {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := (&http.Client{Transport: r}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode, r.login)
	}
	return read(response.Body)
}

const indexFile = "index.yaml"

func (r *indexRepository) resolve(ctx context.Context, version string) (string, error) {
	if r.urls != nil {
		return newest(r.versions, version)
	}
	data, err := r.get(ctx, indexFile, r.readIndex)
	if err != nil {
		return "", fmt.Errorf("%s: %w", indexFile, withoutURL(err))
	}
	weight, _ := object.Weigh(data)
	if err := object.CheckTotalWeight(weight); err != nil {
		return "", tree.Limitf(indexFile, 0, "%w", err)
	}
	var index struct{ Entries map[string]yaml.Node }
	var entries []struct {
		Version string
		URLs    []string
	}
	err = yaml.Unmarshal(data, &index)
	if node, ok := index.Entries[r.chart]; ok {
		err = node.Decode(&entries)
	}
	if err != nil || index.Entries == nil {
		return "", errors.New(indexFile + " is not the index of a chart repository")
	}
	r.urls = map[string]string{}
	for _, entry := range entries {
		if len(entry.URLs) > 0 && r.urls[entry.Version] == "" {
			r.versions, r.urls[entry.Version] = append(r.versions, entry.Version), entry.URLs[0]
		}
	}
	return newest(r.versions, version)
}

func (r *indexRepository) download(ctx context.Context, version string) ([]byte, error) {
	version, err := r.resolve(ctx, version)
	if err != nil {
		return nil, err
	}
	if address, err := url.Parse(r.urls[version]); err == nil && address.Scheme == "oci" {
		// Some indexes only point to a registry.
		address.Path, _, _ = strings.Cut(address.Path, ":")
		registry, err := newRegistry(address, "", r.transport)
		if err != nil {
			return nil, err
		}
		return registry.download(ctx, version)
	}
	return r.get(ctx, r.urls[version], tree.ReadAll)
}
