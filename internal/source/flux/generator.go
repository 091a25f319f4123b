package flux

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var artifactGeneratorKind = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}

// artifactGenerator makes ExternalArtifacts from parts of other sources.
type artifactGenerator struct {
	Sources []struct {
		reference
		Alias string `json:"alias"`
	} `json:"sources"`
	Artifacts []struct {
		Name string     `json:"name"`
		Copy []copyStep `json:"copy"`
	} `json:"artifacts"`
}

type copyStep struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Exclude  []string `json:"exclude"`
	Strategy string   `json:"strategy"`
}

// generated returns a directory of an ExternalArtifact. If no ArtifactGenerator produces the artifact, it may contain
// any file of this repository.
func (o *opener) generated(ctx context.Context, ref reference, dir string) (artifact, error) {
	for _, obj := range slices.Backward(o.env.Find(artifactGeneratorKind)) {
		var generator artifactGenerator
		if err := readSpec(obj, &generator); err != nil {
			return artifact{}, err
		}
		for _, made := range generator.Artifacts {
			if made.Name == ref.Name && (obj.GetNamespace() == ref.Namespace || obj.GetNamespace() == "") {
				return o.copy(ctx, obj, generator, made.Copy, ref, dir)
			}
		}
	}
	local := artifact{tree: o.env.Local()}
	return artifact{}, unseenError("the contents of "+ref.String(), "no ArtifactGenerator in the files names it", ref,
		local.digest("."))
}

func (o *opener) copy(
	ctx context.Context, obj object.Manifest, generator artifactGenerator, steps []copyStep, ref reference, dir string,
) (artifact, error) {
	var mounts []mount
	isPlain := true
	for _, step := range steps {
		alias, pattern, _ := strings.Cut(strings.TrimPrefix(step.From, "@"), "/")
		// fixed is the part of the pattern before any wildcard.
		fixed := pattern
		if at := strings.IndexAny(pattern, "*?[{"); at >= 0 {
			fixed, _ = path.Split(pattern[:at])
		}
		source := reference{Name: alias}
		for _, each := range generator.Sources {
			if each.Alias == alias {
				source = each.from(obj)
			}
		}
		next, err := o.mount(ctx, obj, source, fixed, strings.TrimPrefix(step.To, "@artifact"))
		if err != nil {
			return artifact{}, err
		}
		isPlain = isPlain && pattern == fixed+"**" && len(step.Exclude) == 0 && step.Strategy == "" &&
			next.from.copyOf == nil &&
			!slices.ContainsFunc(mounts, next.overlaps)
		mounts = append(mounts, next)
	}
	if !isPlain {
		return artifact{}, unseenError("the contents of "+ref.String(),
			"plan follows an ArtifactGenerator only where it copies whole directories of Git repositories to places "+
				"of their own", steps, digestOfMounts(mounts))
	}
	return artifact{env: o.env, tree: join(tree.New(fstest.MapFS{}, nil), mounts), dir: dir, joined: true}, nil
}
