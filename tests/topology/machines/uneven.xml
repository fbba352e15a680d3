<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x101" complete_nodeset="0x101" allowed_cpuset="0x3" allowed_nodeset="0x101">
    <info name="Purpose" value="NICs that do not divide evenly, and devices that only look like accelerators"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-00]">
        <object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0300 [1a03:2000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [1002:515e] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:00:03.0" pci_type="0680 [10de:22a3] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:00:04.0" pci_type="0300 [10de:2684] [0000:0000] 00"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-10]">
        <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:2330] [0000:0000] 00">
          <info name="PCIDevice" value="H100"/>
        </object>
        <object type="PCIDev" pci_busid="0000:10:01.0" pci_type="0302 [10de:2330] [0000:0000] 00">
          <info name="PCIDevice" value="H100"/>
        </object>
        <object type="PCIDev" pci_busid="0000:10:02.0" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:10:02.1" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:10:02.2" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-20]">
        <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100">
      <object type="NUMANode" os_index="8" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0001:[00-00]">
        <object type="PCIDev" pci_busid="0001:00:00.0" pci_type="0380 [1002:7408] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0001:00:01.0" pci_type="0380 [1002:7408] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0001:00:02.0" pci_type="0380 [1002:7408] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0001:00:04.0" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0001:00:05.0" pci_type="0207 [15b3:1021] [0000:0000] 00"/>
      </object>
    </object>
  </object>
</topology>
