- hosts: a
  gather_facts: false
  tasks:
    - template: {src: t.j2, dest: "{{ out }}/{{ item.key }}", output_encoding: "{{ item.key }}"}
      loop: "{{ texts | dict2items }}"
      vars:
        texts:
          ISO-8859-15: é€
          latin2: Łódź
          windows-1251: Жук
          koi8-r: Жук
          cp437: é░
          cp850: é
          mac_roman: é
          shift_jis: 日本
          euc-kr: 한국
          gb18030: 中文
          big5: 中文
          utf-16: é😀
          utf-32-be: é😀
    - replace: {path: "{{ out }}/windows-1251", regexp: ук, replace: ара, encoding: cp1251}
    - template: {src: t.j2, dest: "{{ out }}/refused", output_encoding: ascii}
      vars: {item: {value: é}}
      ignore_errors: true
