package object

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestTheScopeOfEveryOwnKindIsKnown(t *testing.T) {
	files, err := filepath.Glob("../../deploy/crds/*_*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no CRDs:", err)
	}
	for _, file := range files {
		var crd struct {
			Spec struct {
				Group, Scope string
				Names        struct{ Kind string }
			}
		}
		text, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(text, &crd)
		}
		if err != nil {
			t.Fatal(err)
		}
		kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		if ClusterScoped(kind) != (crd.Spec.Scope == "Cluster") {
			t.Errorf("%s has the scope %s", kind, crd.Spec.Scope)
		}
	}
}
