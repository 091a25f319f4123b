package generators

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const sigstoreConf = mco.RegistriesDir + "/sigstore-registries.yaml"

// signaturePolicies models the files that say which images may run.
func (s *registrySync) signaturePolicies() map[string]file {
	// The requirements are kept by namespace, then by scope. Cluster-wide ones are under "".
	requirements := map[string]map[string][]string{"": {}}
	signed, clusterWide := sets.New[string](), sets.New[string]()
	allowed, rejected := sets.New(s.allowed...), sets.New(s.rejected...)
	for _, object := range s.ofKinds(policyKinds...) {
		id := IDOf(object)
		namespace := id.Namespace
		if namespace == "" && id.Kind == "ImagePolicy" {
			namespace = "default"
		}
		spec := specOf[struct {
			Scopes []string
			Policy json.RawMessage
		}](s.model, object)
		for _, scope := range spec.Scopes {
			switch {
			case namespace == "":
				clusterWide.Insert(scope)
			case within(scope, clusterWide):
				s.warn(codeDroppedSetting, id,
					"has no effect on %s, as a ClusterImagePolicy covers it; change that one instead", scope)
				continue
			case requirements[namespace] == nil:
				requirements[namespace] = map[string][]string{}
			}
			if len(allowed) > 0 && !within(scope, allowed) || within(scope, rejected) {
				s.fail(id, "has the scope %s, which the cluster's allowedRegistries or blockedRegistries rule out; "+
					"allow it, or take it out", scope)
			}
			signed.Insert(scope)
			requirements[namespace][scope] = append(requirements[namespace][scope], predict(spec.Policy))
			slices.Sort(requirements[namespace][scope])
		}
	}
	files, cluster := map[string]file{}, predict(sets.List(allowed), sets.List(rejected), requirements[""])
	if len(allowed)+len(rejected)+len(signed) > 0 {
		files[mco.ImagePolicy] = file{text: cluster}
	}
	if len(signed) > 0 {
		files[sigstoreConf] = file{text: predict(s.table.signedLocations(signed))}
	}
	delete(requirements, "")
	for namespace, own := range requirements {
		files[mco.CRIOPolicyDir+"/"+namespace+".json"] = file{text: predict(cluster, own)}
	}
	return files
}

// signedLocations lists all the places where signatures are looked for: the scopes, the entries within them, and
// the mirrors of both.
func (t *registryTable) signedLocations(signed sets.Set[string]) []string {
	locations := signed.Clone()
	for _, registry := range t.entries {
		if within(registry.Scope(), signed) {
			locations.Insert(registry.Scope())
		}
	}
	for _, scope := range sets.List(locations) {
		for _, mirror := range t.mirrorsOf(scope) {
			locations.Insert(mirror.Location)
		}
	}
	return sets.List(locations)
}
