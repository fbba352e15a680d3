<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" allowed_cpuset="0x1" allowed_nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[19-1c]">
      <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[1a-1c]" pci_busid="0000:19:00.0" pci_type="0604 [1000:c030] [0000:0000] 00">
        <object type="PCIDev" pci_busid="0000:1a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:1b:00.0" pci_type="0200 [1d0f:efa1] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:1c:00.0" pci_type="0200 [1d0f:efa1] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[4c-4e]">
      <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[4d-4e]" pci_busid="0000:4c:00.0" pci_type="0604 [1000:c030] [0000:0000] 00">
        <object type="PCIDev" pci_busid="0000:4d:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:4e:00.0" pci_type="0200 [1d0f:efa1] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[9a-9c]">
      <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[9b-9c]" pci_busid="0000:9a:00.0" pci_type="0604 [1000:c030] [0000:0000] 00">
        <object type="PCIDev" pci_busid="0000:9b:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:9c:00.0" pci_type="0200 [1d0f:efa1] [0000:0000] 00"/>
      </object>
    </object>
  </object>
</topology>
