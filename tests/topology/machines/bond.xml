<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3">
    <info name="Purpose" value="The two ports of one card, bonded into one RDMA device"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-10]">
        <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[80-80]">
        <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="1200 [1da3:1020] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:80:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="eth0" osdev_type="2"/>
          <object type="OSDev" name="mlx5_bond_0" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:80:01.1" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="eth1" osdev_type="2"/>
        </object>
      </object>
    </object>
  </object>
</topology>
