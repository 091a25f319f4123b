package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v4/pkg/helmpath"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// maxTags is the number of a chart's tags that are listed to resolve a range.
const maxTags = 100_000

var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// registry is a chart's repository in an OCI registry. A tag has _ where the version has +.
type registry struct{ *remote.Repository }

func newRegistry(address *url.URL, chart string, transport http.RoundTripper) (registry, error) {
	repository, err := remote.NewRepository(path.Join(address.Host, address.Path, chart))
	if err != nil {
		return registry{}, err
	}
	file := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	options := credentials.StoreOptions{DetectDefaultNativeStore: true}
	var store credentials.Store
	if store, err = credentials.NewStore(file, options); err != nil {
		return registry{}, fmt.Errorf("cannot read the credentials in %s; run helm registry login", file)
	}
	if docker, err := credentials.NewStoreFromDocker(options); err == nil {
		store = credentials.NewStoreWithFallbacks(store, docker)
	}
	credential := func(ctx context.Context, host string) (auth.Credential, error) {
		found, err := credentials.Credential(store)(ctx, host)
		if err != nil {
			// The error can quote the stored entry.
			return found, fmt.Errorf("cannot read your credentials for %s; run helm registry login", host)
		}
		return found, nil
	}
	repository.Client = &auth.Client{
		Client: &http.Client{Transport: transport}, Cache: auth.NewCache(), Credential: credential,
	}
	return registry{repository}, nil
}

func (r registry) resolve(ctx context.Context, version string) (string, error) {
	if _, err := semver.NewConstraint(version); err != nil && version != "" {
		if strings.HasPrefix(version, "sha256:") {
			return version, nil
		}
		// A tag such as latest may move, so its digest is what can be cached.
		found, err := r.Resolve(ctx, version)
		return found.Digest.String(), registryError(err)
	}
	var versions []string
	err := r.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return fmt.Errorf("the chart has more tags than the limit of %d; give an exact version", maxTags)
		}
		return nil
	})
	if err != nil {
		return "", registryError(err)
	}
	return newest(slices.DeleteFunc(versions, func(v string) bool { return !isExact(v) }), version)
}

func (r registry) download(ctx context.Context, version string) ([]byte, error) {
	found, body, err := r.FetchReference(ctx, strings.ReplaceAll(version, "+", "_"))
	if err != nil {
		return nil, registryError(err)
	}
	defer func() { _ = body.Close() }()
	if found.Size > tree.MaxFileBytes {
		return nil, errTooLarge
	}
	data, err := content.ReadAll(body, found)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("the registry's manifest is not valid: %w", err)
	}
	at := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool {
		return slices.Contains(chartLayers, layer.MediaType)
	})
	switch {
	case at < 0:
		return nil, errors.New("the artifact is not a Helm chart")
	case manifest.Layers[at].Size > tree.MaxFileBytes:
		return nil, errTooLarge
	}
	data, err = content.FetchAll(ctx, r.Blobs(), manifest.Layers[at])
	return data, registryError(err)
}

var errTooLarge = fmt.Errorf("%w: the download is larger than %d MiB", tree.ErrLimit, tree.MaxFileBytes>>20)

// registryError drops the URL, which may be signed, and the server's response text from an error.
func registryError(err error) error {
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(refusal.StatusCode, "helm registry login")
	}
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return statusError(http.StatusUnauthorized, "helm registry login")
	case errors.Is(err, errdef.ErrNotFound):
		return errors.New("the registry does not have that version of the chart")
	}
	return err
}
