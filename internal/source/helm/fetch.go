package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// fetchTimeout bounds all requests for one chart.
const fetchTimeout = 5 * time.Minute

// repository serves the versions of one chart. Helm's own clients are not used: they would bring a plugin runtime into
// every daytwo process, and accept neither a context nor a size limit.
type repository interface {
	// resolve returns the version that a range, or another inexact reference such as a tag, currently selects.
	resolve(ctx context.Context, version string) (string, error)
	download(ctx context.Context, version string) ([]byte, error)
}

// Fetch downloads a chart with the user's own Helm credentials, or takes it from cacheDir.
func Fetch(ctx context.Context, cacheDir string, chart Chart) (*tree.Tree, error) {
	return fetch(ctx, cacheDir, chart, http.DefaultTransport.(*http.Transport))
}

func fetch(ctx context.Context, cacheDir string, chart Chart, transport *http.Transport) (*tree.Tree, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	entry, err := findRepositoryEntry(chart.Repository)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(strings.TrimSuffix(entry.URL, "/"))
	if err != nil {
		return nil, errors.New("the repository's URL is not valid")
	}
	if transport, err = entry.tlsTransport(transport); err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	var from repository
	switch address.Scheme {
	case "http", "https":
		from = newIndexRepository(address, chart.Name, entry, transport)
	case "oci":
		if from, err = newRegistry(address, chart.Name, transport); err != nil {
			return nil, err
		}
	default:
		return nil,
			errors.New("a chart repository's URL must start with https://, http:// or oci://; no Helm plugin is run")
	}
	version := chart.Version
	if !isExact(version) {
		if version, err = from.resolve(ctx, version); err != nil {
			return nil, withoutURL(err)
		}
	}
	name := path.Join(address.Host, address.Path, chart.Name)
	cached := filepath.Join(cacheDir, "v1-"+object.Digest(address.Scheme, name, version)+".tgz")
	if data, err := os.ReadFile(cached); err == nil {
		if t, err := unpacked(name, data); err == nil {
			return t, nil
		}
	}
	data, err := from.download(ctx, version)
	if err != nil {
		return nil, withoutURL(err)
	}
	t, err := unpacked(name, data)
	if err != nil {
		return nil, err
	}
	return t, store(cached, data)
}

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// newest returns the version that equals wanted exactly, or else the highest in the range that wanted gives.
func newest(versions []string, wanted string) (string, error) {
	if wanted == "" {
		wanted = "*"
	}
	within, rangeErr := semver.NewConstraint(wanted)
	var best *semver.Version
	for _, text := range versions {
		if text == wanted {
			return text, nil
		}
		if v, err := semver.NewVersion(text); err == nil && rangeErr == nil && within.Check(v) &&
			(best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return "", fmt.Errorf("none of the %d versions that the repository has of the chart matches %q",
			len(versions), wanted)
	}
	return best.Original(), nil
}

func unpacked(name string, data []byte) (*tree.Tree, error) {
	files, err := newLibrary(nil).unpack(name, data)
	if err != nil {
		return nil, err
	}
	fsys := fstest.MapFS{}
	for _, file := range files {
		// .helmignore was applied when the chart was packaged, and Helm does not apply it to an archive.
		if file.Name != ".helmignore" {
			fsys[file.Name] = &fstest.MapFile{Data: file.Data}
		}
	}
	if fsys[ChartFile] == nil {
		return nil, object.Faultf(name, 0, "the archive has no %s", ChartFile)
	}
	return tree.Pinned(object.Digest(name, data), fsys, func(file string) string { return name + "//" + file }), nil
}

// store writes a file atomically, readable only by its owner: a private chart may contain secrets.
func store(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(name), "download-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// withoutURL drops the address from an error, as it may hold a password or a signature.
func withoutURL(err error) error {
	for {
		failed, ok := errors.AsType[*url.Error](err)
		if !ok {
			return err
		}
		err = failed.Err
	}
}

func statusError(status int, login string) error {
	err := fmt.Errorf("the server answers %d %s", status, http.StatusText(status))
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%w; give your credentials to %s", err, login)
	}
	return err
}
