# uri and get_url against a real server: bodies, redirects, logins, TLS, proxies, checksums and messages.
- hosts: a
  gather_facts: false
  environment: {http_proxy: "", https_proxy: "", no_proxy: ""}
  vars:
    ports: "{{ server.stdout.split() }}"
    http: "http://127.0.0.1:{{ ports[0] }}"
    https: "https://127.0.0.1:{{ ports[1] }}"
    cert: "{{ playbook_dir }}/cert.pem"
    login: {url_username: me, url_password: s3cr3t}
    sha256: "{{ 'payload\n' | hash('sha256') }}"
  tasks:
    - shell: |
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=lab \
          -addext subjectAltName=IP:127.0.0.1,DNS:far.test -keyout key.pem -out cert.pem
        python3 server.py
      args: {chdir: "{{ playbook_dir }}"}
      register: server
    - block:
        - uri: "{{ {'url': http ~ '/echo', 'return_content': true} | combine(item) }}"
          loop:
            - {method: post, body: {a: [1, é]}, body_format: json, headers: {X-Token: 7}}
            - {method: PUT, body: {a: [x y, "&"], b: null}, body_format: form-urlencoded}
            - {method: POST, body: {z: text, f: {filename: upload.txt}}, body_format: form-multipart}
            - {method: POST, src: upload.txt, force: true}
            - {method: DELETE, body: why}
            - {url: "{{ http }}/302", headers: {X-Token: 7, Authorization: mine}, unredirected_headers: [authorization]}
            - {url: "{{ http }}/302", method: POST, body: lost}
            - {url: "{{ http }}/302", method: POST, body: lost, follow_redirects: all}
            - {url: "{{ http }}/307", method: PUT, body: kept, follow_redirects: all}
            - {url: "{{ http }}/missing", status_code: [200, 201]}
            - {url: "{{ http }}/missing", status_code: 404}
            - {url: "{{ http }}/packed"}
            - {url: "{{ http }}/chunked"}
            - {url: "{{ http }}/unframed"}
            - {url: "{{ http }}/file", method: HEAD}
            - {url: "{{ http }}/basic"}
            - "{{ login | combine({'url': http ~ '/basic'}) }}"
            - "{{ login | combine({'url': http ~ '/digest'}) }}"
            - "{{ login | combine({'force_basic_auth': true}) }}"
            - {url: "http://anywhere.test/echo", unix_socket: "{{ playbook_dir }}/socket"}
            - {url: "{{ https }}/file", validate_certs: false}
            - {url: "{{ https }}/file", ca_path: "{{ cert }}"}
            - {url: "https://127.0.0.1:{{ ports[2] }}/file", ca_path: "{{ cert }}", client_cert: "{{ cert }}", client_key: "{{ playbook_dir }}/key.pem"}
            - {url: "{{ http }}/named", dest: "{{ out }}/saved", mode: "0600"}
            - {url: "http://127.0.0.1:1/"}
          ignore_errors: true
          register: requests
        - uri: {url: "{{ item }}", ca_path: "{{ cert }}", return_content: true}
          loop: ["http://far.test/echo", "https://far.test/file", "{{ http }}/echo"]
          environment:
            http_proxy: "http://me:s3cr3t@127.0.0.1:{{ ports[0] }}"
            https_proxy: "{{ http }}"
            no_proxy: other.test,127.0.0.1
          register: proxied
        - uri: "{{ item }}"
          loop:
            - {url: "{{ https }}/file"}
            - {url: "https://localhost:{{ ports[1] }}/file", ca_path: "{{ cert }}"}
          ignore_errors: true
          register: refused
        - get_url: "{{ {'url': http ~ '/file', 'dest': out ~ '/download'} | combine(item) }}"
          loop:
            - {checksum: "sha256:{{ http }}/sums", mode: "0640"}
            - {checksum: "sha256:{{ sha256 | upper }}"}
            - {checksum: "sha256:{{ sha256 }}", mode: "0600"}
            - {}
            - {force: true}
            - {url: "{{ http }}/missing"}
            - {url: "{{ http }}/named", dest: "{{ out }}"}
            - {url: "{{ http }}/packed", dest: "{{ out }}/", tmp_dest: "{{ playbook_dir }}"}
            - {url: "file://{{ playbook_dir }}/files/upload.txt", dest: "{{ out }}/local"}
            - {dest: "{{ out }}/no/folder"}
            - {checksum: nonsense}
          ignore_errors: true
          register: downloads
        - get_url: {url: "{{ http }}/chunked", dest: "{{ out }}/download", checksum: "sha256:{{ sha256[::-1] }}"}
          ignore_errors: true
          register: corrupt
        - get_url: {url: "{{ https }}/file", dest: "{{ out }}/trusted"}
          environment: {SSL_CERT_FILE: "{{ cert }}"}
        - template: {src: results.j2, dest: "{{ out }}/results"}
      always:
        - uri: {url: "{{ http }}/stop"}
