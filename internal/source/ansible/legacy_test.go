package ansible

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOpenShiftsRoleGrantsTheSameAsRBACs(t *testing.T) {
	var got, want unstructured.Unstructured
	for into, text := range map[*unstructured.Unstructured]string{&got: `
apiVersion: authorization.openshift.io/v1
kind: ClusterRole
metadata: {name: r, annotations: {openshift.io/reconcile-protect: "true"}}
rules:
- {resources: [secrets], verbs: [get], attributeRestrictions: {kind: IsPersonalSubjectAccessReview}}
- {resources: [pods], nonResourceURLs: [/healthz], verbs: [get], attributeRestrictions: null}
`, &want: `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: r, annotations: {rbac.authorization.kubernetes.io/autoupdate: "false"}}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {nonResourceURLs: [/healthz], verbs: [get]}
`} {
		if err := yaml.Unmarshal([]byte(text), &into.Object); err != nil {
			t.Fatal(err)
		}
	}
	if err := ConvertLegacyAPI(&got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
