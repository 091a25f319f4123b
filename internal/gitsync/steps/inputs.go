package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// ClusterVars returns the data of the ConfigMap kube-public/cluster-vars, or nil if it is absent or may not be read.
func ClusterVars(ctx context.Context, c client.Reader) (map[string]string, error) {
	obj := converge.Ref{GVK: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}}.EmptyObject()
	switch err := c.Get(ctx, client.ObjectKey{Namespace: "kube-public", Name: "cluster-vars"}, obj); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the ConfigMap kube-public/cluster-vars: %w", err)
	}
	data, _, err := unstructured.NestedStringMap(obj.Object, "data")
	return data, err
}

// Version returns a function for ansible.Input.Version. It gives "" where the ClusterVersion cannot be read.
func Version(ctx context.Context, c client.Reader) func() string {
	return func() string {
		obj := converge.Ref{
			GVK: schema.GroupVersionKind{Group: "config.openshift.io", Version: "v1", Kind: "ClusterVersion"},
		}.EmptyObject()
		if c.Get(ctx, client.ObjectKey{Name: "version"}, obj) != nil {
			return ""
		}
		version, _ := object.MapAt(obj.Object, "status", "desired")["version"].(string)
		return version
	}
}

// The limits on a Template that is downloaded.
const (
	maxDownload     = 4 << 20
	downloadTimeout = time.Minute
)

// Fetcher returns a function for ansible.Input.Fetch. It sends no credentials but those in the URL, and its errors do
// not repeat the URL. If proxy is nil, the environment's proxy is used.
func Fetcher(proxy git.ProxyFunc) func(ctx context.Context, address string) ([]byte, error) {
	return func(ctx context.Context, address string) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
		defer cancel()
		data, err := download(ctx, proxy, address)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return data, err
	}
}

func download(ctx context.Context, proxy git.ProxyFunc, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if req.URL.Scheme == "ftp" {
		return downloadFTP(ctx, req.URL)
	}
	transport, err := git.NewHTTPTransport(git.Credentials{DefaultProxy: proxy})
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return readLimited(resp.Body)
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDownload+1))
	if len(data) > maxDownload {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDownload>>20)
	}
	return data, err
}
