plugin: ansible.builtin.generator
hosts:
  name: "{{ role }}-{{ zone }}"
  parents:
    - name: "{{ role }}"
      vars: {kind: "{{ role }}"}
layers:
  role: [web, db]
  zone: [east, west]
