package source

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/argocd"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// carry returns the deliveries of the carriers among objects, which parent delivers.
func (s *side) carry(ctx context.Context, parent *delivery, objects []object.Manifest) ([]*delivery, error) {
	var all []*delivery
	for _, obj := range objects {
		deliver, at := carrierOf(obj), objectOnCluster{parent.id.cluster, obj.ID()}
		if deliver == nil || obj.Compliance == object.MustNotHave {
			continue
		}
		if err := parent.checkNesting(at, obj); err != nil {
			return nil, err
		}
		if obj = s.effectiveCarrier(parent, at, obj); s.carried[at] {
			continue
		}
		s.carried[at] = true
		e := s.newEnv(parent.root)
		e.host = at.cluster
		found, err := deliver(ctx, e, obj)
		e.recordRead(e.reads.Files()...)
		if err != nil && stopsPlan(ctx, err) {
			return nil, err
		}
		if err != nil {
			failed := delivery{parent: parent, carrier: obj}
			found = []carrier.Delivery{
				{
					Key:    opaqueKey,
					Render: carrier.Static(manifest.Output{Unseen: []object.Unseen{failed.failure(err, e)}}),
				},
			}
		}
		for _, each := range found {
			each.Pending, each.SelectionDigest =
				cmp.Or(parent.Pending, each.Pending), parent.SelectionDigest+each.SelectionDigest
			id := deliveryID{at, cmp.Or(each.Cluster, at.cluster), each.Key}
			if slices.Contains(s.aliases, id.cluster) {
				id.cluster = ""
			}
			all = append(all, &delivery{
				Delivery: each, id: id, parent: parent, carrier: obj, root: parent.root, orphaned: parent.orphaned,
			})
		}
		if max(len(s.deliveries)+len(all), len(s.carried)) > MaxDeliveries {
			return nil, tree.Limitf(obj.File, obj.Line,
				"%s takes the deliveries past the limit of %d; plan fewer clusters at a time", obj, MaxDeliveries)
		}
	}
	return all, nil
}

// effectiveCarrier returns the carrier as it exists on the cluster. A carrier found directly in a path is followed
// first, but another carrier may deliver it with patches or variables. The next pass then uses that version.
func (s *side) effectiveCarrier(parent *delivery, at objectOnCluster, obj object.Manifest) object.Manifest {
	raw, inPath := s.inPaths[at]
	switch {
	case parent.parent == nil && !s.carried[at]:
		if s.earlier != nil && s.earlier.patched[at].Unstructured != nil {
			obj = s.earlier.patched[at]
		}
		s.inPaths[at] = obj
	case parent.parent != nil && inPath && s.patched[at].Unstructured == nil && parent.id.carrier != at:
		s.patched[at], s.stale = obj, s.stale || !reflect.DeepEqual(raw.Object["spec"], obj.Object["spec"])
	}
	return obj
}

// checkNesting rejects cycles and excessive nesting. It allows a carrier that delivers itself, and a cycle through Argo
// CD's own settings, because that is how a bootstrap or Argo CD manages itself.
func (d *delivery) checkNesting(at objectOnCluster, obj object.Manifest) error {
	chain := []string{obj.String()}
	var between []*delivery
	for up := d; up.parent != nil; up = up.parent {
		if chain, between = append(chain, up.carrier.String()), append(between, up); up.id.carrier == at {
			if up == d || slices.ContainsFunc(between, (*delivery).configuresArgoCD) {
				return nil
			}
			slices.Reverse(chain)
			return tree.Limitf(obj.File, obj.Line,
				"these deliver each other in a cycle: %s; take one out of the other's path",
				strings.Join(chain, " -> "))
		}
	}
	if len(chain) > MaxNesting {
		return tree.Limitf(obj.File, obj.Line, "%s is nested deeper than the limit of %d carriers", obj, MaxNesting)
	}
	return nil
}

func (d *delivery) configuresArgoCD() bool {
	return slices.ContainsFunc(d.Objects,
		func(obj object.Manifest) bool { return argocd.ConfiguresArgoCD(obj.ID()) }) ||
		slices.ContainsFunc(d.Unseen, func(part object.Unseen) bool {
			return slices.ContainsFunc(part.AffectedIDs, argocd.ConfiguresArgoCD)
		})
}
