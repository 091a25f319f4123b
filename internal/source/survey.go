package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Survey summarizes what some paths deliver at one commit.
type Survey struct {
	// Objects are those for the cluster that the paths are applied to. Partial is set if some were not built or seen.
	Objects []object.Manifest
	Partial bool
	// Fault is the first error in the paths' own files.
	Fault error
	// HasCarriers is set if the objects include carriers.
	HasCarriers bool
	// Destinations names the other clusters that those carriers deliver to.
	Destinations []string
	// Files lists every file that was read for any cluster, relative to the repository's root.
	Files []string
}

// Survey reads paths at a Git ref and follows their carriers. It builds only kustomizations that may have a carrier.
func (r *Reader) Survey(ctx context.Context, ref string, paths ...string) (Survey, error) {
	var survey Survey
	var roots []root
	var logs []*tree.Reads
	for _, name := range paths {
		at, err := r.locate(name)
		if err == nil {
			at, err = at.atRef(ref, name)
		}
		if err != nil {
			return Survey{}, err
		}
		view, reads := at.tree.WithDisplayNames(func(file string) string { return file }).Record()
		at.tree = view
		roots, logs = append(roots, at), append(logs, reads)
	}
	s, err := r.readSide(ctx, roots, pass{baseRef: ref, lazy: func(deliveryID) bool { return true }})
	if err != nil {
		return Survey{}, err
	}
	for _, d := range s.deliveries {
		if i := slices.IndexFunc(d.Unseen, func(part object.Unseen) bool { return part.Fault != nil }); i >= 0 &&
			d.parent == nil {
			survey.Fault = cmp.Or(survey.Fault, d.Unseen[i].Fault)
		}
		if d.id.cluster == "" {
			survey.Objects, survey.Partial = append(survey.Objects, d.Objects...), survey.Partial || len(d.Unseen) > 0
		} else if !slices.Contains(survey.Destinations, d.id.cluster) {
			survey.Destinations = append(survey.Destinations, d.id.cluster)
		}
	}
	for _, reads := range logs {
		survey.Files = append(survey.Files, reads.Opened()...)
	}
	survey.HasCarriers = len(s.carried) > 0
	slices.Sort(survey.Destinations)
	return survey, nil
}
