// Package source turns a repository into each cluster's objects, and is the only package that does. It reads paths as
// oc, kustomize and Helm do, follows the carriers among the objects, such as Argo CD's Applications, and reports the
// parts that it cannot read as unseen parts.
package source

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm"
	"github.com/daytwo-dev/daytwo/internal/source/argocd"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/flux"
	"github.com/daytwo-dev/daytwo/internal/source/hive"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// carriers holds the kinds of all tools that deliver other objects.
var carriers = func() map[schema.GroupKind]carrier.Carrier {
	all := map[schema.GroupKind]carrier.Carrier{}
	for _, tool := range []map[schema.GroupKind]carrier.Carrier{
		argocd.Carriers, flux.Carriers, acm.Carriers, hive.Carriers,
	} {
		maps.Copy(all, tool)
	}
	return all
}()

// IsCarrier reports whether an object delivers others in a way that this package follows.
func IsCarrier(obj object.Manifest) bool { return carrierOf(obj) != nil }

// carrierOf returns nil for an object that delivers nothing.
func carrierOf(obj object.Manifest) carrier.Carrier {
	return carriers[obj.GroupVersionKind().GroupKind()]
}

// Load returns the objects at name in fsys, for a caller that applies them: a
// file, a kustomization, a chart, or a directory. Carriers are returned as they
// are. Whatever cannot be read is an error, and nothing outside fsys is read.
func Load(ctx context.Context, fsys fs.FS, name string) ([]object.Manifest, error) {
	walk := pathReader{env: NewReader(Options{}).standalone(), tree: tree.New(fsys, nil), strict: true}
	return requireComplete(walk.read(ctx, path.Clean(name)))
}

// requireComplete returns an output's objects, or an error if any part could not be read.
func requireComplete(out manifest.Output, err error) ([]object.Manifest, error) {
	switch {
	case err != nil:
		return nil, err
	case len(out.Unseen) == 0:
		return out.Objects, nil
	case out.Unseen[0].Fault != nil:
		return nil, out.Unseen[0].Fault
	}
	part := out.Unseen[0]
	return nil, fmt.Errorf("%s: %s cannot be read: %s", part.Source, part.Name, part.Reason)
}
